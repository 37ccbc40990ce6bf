"""Pages that need no network. `make check-site` builds the whole site and checks it in a browser."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from zslcore.course.chapters import all_chapters, moved
from zslcore.course.pages import mathml, to_html

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("chapter", all_chapters(), ids=lambda chapter: chapter.path.stem)
def test_a_page_is_whole_in_itself_and_its_maths_is_drawn(chapter):
    notebook = nbformat.read(chapter.path, 4)
    page = to_html(moved(notebook, chapter.path, {}), "untitled")

    assert f"<title>{int(chapter.path.stem[:2])}. " in page
    assert not re.search(r'<script|<link|@import|src="(?!data:)|href="(?!https:|#)', page)
    assert not any("\\" in formula or "&amp;" in formula for formula in re.findall("<math.*?</math>", page, re.DOTALL))
    assert "$$" not in page
    assert page.count("A slider needs") == sum("report.slider(" in cell.source for cell in notebook.cells)


def test_a_users_text_stays_text_on_a_page():
    label = "<b>$5 or $6"
    outputs = [new_output("stream", text=label), new_output("execute_result", {"text/plain": label})]
    page = to_html(new_notebook(cells=[new_markdown_cell("$a<b$"), new_code_cell("x", outputs=outputs)]), "<i>")
    assert page.count("&lt;b&gt;$5 or $6") == 2 and page.count("<math") == 1 and "<i>" not in page


@pytest.mark.parametrize(
    "tex", [r"\Big\lVert x \Big\rVert", r"\left\lVert x \right\rVert", r"\begin{aligned} a &= b \\ &= c \end{aligned}"]
)
def test_usual_tex_is_understood(tex):
    assert not re.search(r"\\|>&<", mathml(tex, display=True))


def test_the_galleries_are_small():
    sizes = [path.stat().st_size for path in ROOT.glob("figures/photographs/*.png")]
    assert sizes and max(sizes) < 400_000


def test_the_browser_check_can_fail(tmp_path, server):
    pytest.importorskip("playwright")
    script = runpy.run_path(ROOT / "scripts/check_site.py")
    if not script["find_chromium"]():
        pytest.skip("Chromium is not installed")

    wide = f"<pre>{'wide ' * 15}</pre>"
    pages = {
        "good": f'<div style="overflow-x: auto">{wide}</div><a id="here" href="#here">here</a>',
        "bad": f'<div style="overflow: hidden">{wide}</div><p>$$x^2$$</p><a href="good.html#gone">there</a>'
        f'<script src="{server.url}/maths.js"></script>',
    }
    for name, body in pages.items():
        (tmp_path / f"{name}.html").write_text(f"<!DOCTYPE html><title>{name}</title><main>{body}</main>")

    faults = "\n".join(script["faults_of"](tmp_path.glob("*.html")))
    assert "good.html:" not in faults and "at 1280 pixels, a pre" not in faults
    for fault in ("at 390 pixels, a pre is cut off", "raw TeX", "dead link to good.html#gone", "loads http://"):
        assert fault in faults
