"""The notebooks as files: find them, and copy them out with their pictures and links in working order."""

import base64
import json
import mimetypes
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zslcore.course.parameters import assignments, suggestion
from zslcore.storage import bundled, write_text

SOLUTION = re.compile(r"\s*<details>\s*<summary>Solution</summary>.*?</details>", re.DOTALL)
# nbgrader's marks round an assignment's solution, and round the checks that students do not see.
ANSWER = re.compile(r"^( *)### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL | re.MULTILINE)
HIDDEN_CHECKS = re.compile(r"\s*### BEGIN HIDDEN TESTS.*?### END HIDDEN TESTS", re.DOTALL)
STUBS = {"code": r"\1# YOUR CODE HERE\n\1raise NotImplementedError()", "markdown": "YOUR ANSWER HERE"}
# A Markdown link or picture whose target is a file beside the document. Code is matched first, to be left alone.
LINK = re.compile(r"(`+).+?\1|(?P<picture>!?)\[(?P<text>[^][]*)\]\((?P<file>[\w./-]+\.\w+)(?P<anchor>#[^)]*)?\)", re.S)
PICTURE = re.compile(r"!\[[^][]*\]\(([\w./-]+\.(?:png|jpe?g|gif|svg))\)")
COPIED = ("notebooks/*.ipynb", "docs/*.md", "assignments/*.py", "assignments/source/*/*.ipynb")
WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass
class Chapter:
    """A notebook, what its metadata says it needs of a data set, and its parameters' defaults."""

    path: Path
    task: str
    defaults: dict[str, Any]
    on_own_data: bool

    @classmethod
    def read(cls, path: Path) -> Chapter:
        """Read the chapter in this file."""
        notebook = json.loads(path.read_bytes())
        defaults: dict[str, Any] = {}
        for cell in notebook["cells"]:
            if "parameters" in cell["metadata"].get("tags", []):
                defaults |= assignments("".join(cell["source"]))
        about = notebook["metadata"].get("zslcore", {})
        return cls(path, about.get("task", "any"), defaults, about.get("check") == "own_data")


def all_chapters() -> list[Chapter]:
    """The course, in order."""
    return [Chapter.read(path) for path in sorted(bundled("notebooks").glob("*.ipynb"))]


def find_chapter(name: str) -> Chapter:
    """Find a chapter of the course.

    Parameters
    ----------
    name : str
        Such as "costa", "02" or "02_costa", or the path of an edited copy.

    Returns
    -------
    Chapter
        With the notebook's `path`, its `task` and its parameters' `defaults`.

    Examples
    --------
    >>> find_chapter("costa").path.name
    '02_costa.ipynb'
    """
    file = Path(name)
    if name.endswith(".ipynb") and file.is_file():
        return Chapter.read(file.absolute())

    titles = []
    for chapter in all_chapters():
        number, title = chapter.path.stem.split("_", 1)
        if name.lower().replace("-", "_") in (number, number[1], title, chapter.path.stem, chapter.path.name):
            return chapter
        titles.append(title)
    raise ValueError(f"There is no notebook called {name}. {suggestion(name, titles)}")


def copy_notebooks(folder: Path, solutions: bool) -> None:
    """Copy the chapters and the assignments out, with the guides that they link to. Nothing is overwritten.

    The copy of `assignments` is a course folder for nbgrader.
    """
    import nbformat  # slow to import

    root = bundled("").resolve()
    files = (file for pattern in COPIED for file in root.glob(pattern))
    copies = {file: folder / file.relative_to(root).as_posix().removeprefix("notebooks/") for file in files}
    copies[root / "data/README.md"] = folder / "docs/data.md"
    for copy in filter(Path.exists, copies.values()):
        raise FileExistsError(f"{copy} exists already, and may hold your edits. Choose another folder.")

    for source, copy in copies.items():
        targets = {original: Path(os.path.relpath(new, copy.parent)).as_posix() for original, new in copies.items()}
        text = source.read_text("utf-8")
        if source.suffix == ".ipynb":
            notebook = moved(nbformat.reads(text, 4), source, targets)
            text = nbformat.writes(notebook if solutions else _unsolved(notebook))
        else:
            text = _relink(text, source, targets)
        write_text(text, copy)


def _unsolved(notebook: Any) -> Any:
    """The notebook without its solutions and hidden checks. The visible checks stay."""
    for cell in notebook.cells:
        text = HIDDEN_CHECKS.sub("", SOLUTION.sub("", cell.source))
        cell.source = ANSWER.sub(STUBS.get(cell.cell_type, ""), text)
    return notebook


def moved(notebook: Any, source: Path, targets: Mapping[Path, str]) -> Any:
    """Fit a notebook for a place other than `source`: attach its pictures, and point its links at `targets`."""
    for cell in notebook.cells:
        if cell.cell_type != "markdown":
            continue
        attached = {}
        for name in PICTURE.findall(cell.source):
            path = (source.parent / name).resolve()
            if path.is_file():
                kind, _ = mimetypes.guess_type(path)
                cell.setdefault("attachments", {})[path.name] = {kind: base64.b64encode(path.read_bytes()).decode()}
                attached[path] = f"attachment:{path.name}"
        cell.source = _relink(cell.source, source, {**targets, **attached})
    return notebook


def drop_widgets(notebook: Any) -> Any:
    """Remove widgets, which are dead without a kernel. One that comes with a page of its own leaves that page."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            data = output.get("data", {})
            if data.pop(WIDGET, None) and "text/html" not in data:
                cell.outputs.remove(output)
    return notebook


def _relink(text: str, source: Path, targets: Mapping[Path, str]) -> str:
    """Point each link at its file's new place. A link to a file that did not come along becomes plain text."""

    def new_link(link: re.Match) -> str:
        _, picture, words, file, anchor = link.groups("")
        if not file:
            return link[0]
        target = targets.get((source.parent / file).resolve())
        return f"{picture}[{words}]({target}{anchor})" if target else words

    return LINK.sub(new_link, text)
