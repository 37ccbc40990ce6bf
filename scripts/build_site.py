"""Build the executed notebooks, the docs and an API reference as static HTML.

Usage: python scripts/build_site.py FOLDER
"""

import re
import shutil
import sys
from pathlib import Path

import nbformat
import pdoc

import zslcore
from zslcore.course.chapters import to_html

ROOT, SITE = Path(__file__).parents[1], Path(sys.argv[1])
MENU = {
    "zslcore": "index.html",
    "Course": "notebooks/00_start_here.html",
    "Teaching": "docs/teaching.html",
    "API": "api/zslcore.html",
}

for source in [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "data/README.md",
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("notebooks/*.ipynb"),
]:
    relative = source.relative_to(ROOT)
    if source.suffix == ".md":
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(source.read_text("utf-8"))])
    else:
        notebook = nbformat.read(source, 4)
    for cell in notebook.cells:
        cell.source = re.sub(r"(\]\([\w./-]+)\.(md|ipynb)(?=[)#])", r"\1.html", cell.source)
    up = "../" * (len(relative.parts) - 1)
    notebook.cells.insert(
        0, nbformat.v4.new_markdown_cell(" · ".join(f"[{name}]({up}{link})" for name, link in MENU.items()))
    )
    page = SITE / ("index.html" if relative == Path("README.md") else relative.with_suffix(".html"))
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(to_html(notebook, source.stem), "utf-8")

shutil.copytree(ROOT / "figures", SITE / "figures", dirs_exist_ok=True)
modules = [
    "zslcore",
    "!zslcore.",
    "zslcore.datasets.hit_counts",
    *(f"zslcore.experiments.{name}" for name in ("loading", "tagging", "few_shot", "recognition")),
]
# pdoc reads a module's namespace, which the lazy names are not in until they are put there.
vars(zslcore).update({name: getattr(zslcore, name) for name in zslcore.__all__})
pdoc.render.configure(docformat="markdown")
pdoc.pdoc(*modules, output_directory=SITE / "api")
print(f"Open {SITE / 'index.html'}")
