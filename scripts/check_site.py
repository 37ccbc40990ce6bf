"""Check pages in headless Chromium, offline, at a desktop's width and a phone's.

Usage: python scripts/check_site.py FOLDER...

A folder is the built site or a run's. The exit status is 1 if any page asks the web for something, shows raw TeX or
reST, has something cut off, or has a dead link, a broken picture or a script that fails. Chromium is looked for on
the PATH, unless CHROMIUM names it.
"""

import os
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from playwright.sync_api import sync_playwright

WIDTHS = (1280, 390)
INSPECT = (Path(__file__).parent / "book" / "inspect.js").read_text("utf-8")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]


def find_chromium():
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def faults_of(paths):
    """A line for each fault in these pages."""
    faults, anchors, links = [], {}, {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)
        page = browser.new_context(offline=True).new_page()

        def report(fault):
            faults.append(f"{path}: {fault}")

        page.on("request", lambda request: request.url.startswith("http") and report(f"loads {request.url}"))
        page.on("requestfailed", lambda request: report(f"cannot load {request.url}"))
        page.on("pageerror", lambda error: report(f"a script fails: {error.message}"))

        for path in (path.resolve() for path in paths):
            page.goto(path.as_uri())
            for width in WIDTHS:
                page.set_viewport_size({"width": width, "height": 900})
                found = page.evaluate(INSPECT)
                for fault in found["faults"]:
                    report(f"at {width} pixels, {fault}")
            anchors[path], links[path] = set(found["anchors"]), found["links"]

    return list(dict.fromkeys([*faults, *dead_links(links, anchors)]))


def dead_links(links, anchors):
    for path, addresses in links.items():
        for address in (urlsplit(address) for address in addresses if address.startswith("file:")):
            target, anchor = Path(url2pathname(address.path)), unquote(address.fragment)
            if not target.exists() or (anchor and target in anchors and anchor not in anchors[target]):
                yield f"{path}: dead link to {target.name}#{anchor}".rstrip("#")


if __name__ == "__main__":
    pages = [page for folder in sys.argv[1:] for page in sorted(Path(folder).rglob("*.html"))]
    if not pages or not find_chromium():
        sys.exit("Chromium is not on the PATH. Install it, or name it in CHROMIUM." if pages else __doc__)
    faults = faults_of(pages)
    print(*faults, f"{len(pages)} pages, {len(faults)} faults", sep="\n")
    sys.exit(bool(faults))
