// Run in each page by check_site.py: what is wrong with it, and its anchors and links.
() => {
  const main = document.querySelector("article, main") ?? document.body;
  const faults = [];
  const quote = (node) => JSON.stringify(node.textContent.trim().slice(0, 50));
  for (const details of main.querySelectorAll("details")) details.open = true;

  // Whatever passes the edge of the screen, or of a box that hides it, must lie in a box that scrolls.
  const isCutOff = (element) => {
    const box = element.getBoundingClientRect();
    const spill = getComputedStyle(element).overflowX === "visible" ? element.scrollWidth : 0;
    const right = Math.max(box.right, box.left + spill);
    for (let parent = element.parentElement; parent; parent = parent.parentElement) {
      const overflow = getComputedStyle(parent).overflowX;
      const edges = parent.getBoundingClientRect();
      if (overflow === "auto" || overflow === "scroll") return box.left < edges.left - 2 || isCutOff(parent);
      if (overflow !== "visible" && right > edges.right + 2) return true;
    }
    return right > document.documentElement.clientWidth + 2;
  };
  for (const element of main.querySelectorAll("pre, table, math, img, p, li, dt, h1, h2, h3")) {
    if (element.checkVisibility() && isCutOff(element)) faults.push(`a ${element.localName} is cut off: ${quote(element)}`);
  }

  // The home page's results must show whole, with no scrolling.
  for (const table of location.pathname.endsWith("/index.html") ? main.querySelectorAll("table") : []) {
    if (table.offsetWidth > main.clientWidth + 2) faults.push(`a table on the home page hides a column: ${quote(table)}`);
  }

  const raw = /\$\$|\\[a-zA-Z]{2,}|\\[([]|\$\w[_^]|``|:(math|class|func|meth|ref):|^\s*(\.\. \w+::|-{4,})/m;
  const texts = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    const isProse = !text.parentElement.closest("pre, code, style, script, .text_html");
    if (isProse && raw.test(text.data)) faults.push(`raw TeX or reST: ${quote(text)}`);
  }
  for (const formula of main.querySelectorAll("math")) {
    if (!formula.getBoundingClientRect().width || /&/.test(formula.textContent)) faults.push(`a formula is not drawn: ${quote(formula)}`);
  }

  for (const picture of main.querySelectorAll("img")) {
    if (!picture.naturalWidth && picture.loading !== "lazy") faults.push(`a picture is broken: ${picture.src.slice(0, 80)}`);
    if (!picture.alt || picture.alt === picture.getAttribute("src")) faults.push(`a picture has no alt text: ${picture.src.slice(-40)}`);
  }
  if (!document.title || document.title.includes("no title")) faults.push("the page has no title");
  if (/set_\w+_request/.test(main.textContent)) faults.push("scikit-learn's metadata routing is listed");

  return {
    faults,
    anchors: [...document.querySelectorAll("[id]")].map((element) => element.id),
    links: [...document.querySelectorAll("a[href]")].map((link) => link.href).filter((href) => typeof href === "string"),
  };
}
