"""Build the executed notebooks, the docs and the reference into a site that needs no network.

Usage: python scripts/build_site.py FOLDER

Sphinx does the work, by scripts/book/conf.py. This script lays the sources out for it as the repository has them,
so that the same links serve in both.
"""

import base64
import inspect
import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from sphinx.cmd.build import build_main

import zslcore
from zslcore.course.pages import for_reading

ROOT = Path(__file__).parents[1]
# The manual's pages in reading order. Any other page under docs/ follows them.
MANUAL = ["your-own-data", "files", "running", "teaching", "methods", "tagger", "classifier", "papers", "protocols"]
# The reference's sections, by the group that a public name comes from.
SECTIONS = {
    "Features": ["features"],
    "Tagging": ["tagging", "svm"],
    "Recognition": ["recognition"],
    "Data and measuring": ["datasets", "readers", "experiments", "metrics", "parallel"],
    "Your own data": ["own_data"],
    "Notebooks and figures": ["course", "plots"],
}
# What the docs show under its own path.
ALSO_PUBLIC = [
    "datasets.hit_counts.collect_hit_counts",
    "datasets.hit_counts.FlickrCounter",
    "course.find_chapter",
    "parallel.connect",
]


def contents(caption, pages):
    return f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"


def copy_sources(source):
    shutil.copytree(ROOT / "figures", source / "figures")
    for page in [ROOT / "CHANGELOG.md", ROOT / "data/README.md", *ROOT.glob("docs/*.md")]:
        copy = source / page.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(page.read_text("utf-8").replace("](../README.md", "](../index.md"), "utf-8")

    (source / "notebooks").mkdir()
    for chapter in ROOT.glob("notebooks/*.ipynb"):
        notebook = for_reading(nbformat.read(chapter, 4))
        notebook.metadata.language_info = {"name": "python"}
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        for number, output in enumerate(output for output in outputs if "image/png" in output.get("data", {})):
            as_markdown(output, source / "notebooks" / f"{chapter.stem}_{number}.png")
        nbformat.write(notebook, source / "notebooks" / chapter.name)


def as_markdown(output, file):
    """Turn a figure into a file and a Markdown picture, since MyST-NB would drop its alt text."""
    file.write_bytes(base64.b64decode(output.data["image/png"]))
    alt = output.metadata.get("image/png", {}).get("alt", "")
    output.data = {"text/markdown": f"![{alt}]({file.name})"}


def write_home(source):
    """The README, with the contents that become the sidebar."""
    guides = {path.stem for path in ROOT.glob("docs/*.md")}
    manual = [f"docs/{name}" for name in dict.fromkeys([*MANUAL, *sorted(guides)]) if name in guides]

    home = (ROOT / "README.md").read_text("utf-8")
    home += contents("Course", sorted(f"notebooks/{path.stem}" for path in ROOT.glob("notebooks/*.ipynb")))
    home += contents("Manual", [*manual, "data/README", "CHANGELOG"])
    home += contents("Python", ["reference"])
    (source / "index.md").write_text(home, "utf-8")


def write_reference(source):
    """A table for each group of public names, from which autosummary makes a page for each name."""
    groups = {name: name.split(".")[0] for name in ALSO_PUBLIC} | {"plots": "plots"}
    for name in zslcore.__all__:
        if inspect.isclass(public := getattr(zslcore, name)) or inspect.isfunction(public):
            groups[name] = re.sub(r"^zslcore\.(\w+).*", r"\1", public.__module__)

    lines = ["Reference", "=========", "", ".. currentmodule:: zslcore", ""]
    lines += ["Import these from ``zslcore``. The estimators follow scikit-learn.", ""]
    for title, members in SECTIONS.items():
        if names := sorted(name for name, group in groups.items() if group in members):
            lines += [title, "-" * len(title), "", ".. autosummary::", "   :toctree: api", "   :signatures: none", ""]
            lines += [*(f"   {name}" for name in names), ""]
    (source / "reference.rst").write_text("\n".join(lines), "utf-8")


def build(site):
    """Build the site, and return Sphinx's exit status. A warning, such as for a dead link, is a failure."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        copy_sources(source)
        write_home(source)
        write_reference(source)

        options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "scripts/book"]
        status = build_main([*map(str, [*options, source, Path(scratch, "html")])])
        shutil.copytree(Path(scratch, "html"), site, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    return status


if __name__ == "__main__":
    status = build(Path(sys.argv[1]))
    print(f"Open {Path(sys.argv[1], 'index.html')}")
    sys.exit(status)
