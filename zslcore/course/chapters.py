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
from zslcore.storage import atomic, bundled

SOLUTION = re.compile(r"\s*<details>\s*<summary>Solution</summary>.*?</details>", re.DOTALL)
# A Markdown link or picture whose target is a file beside the document. Code is matched first, to be left alone.
LINK = re.compile(r"(`+).+?\1|(?P<picture>!?)\[(?P<text>[^][]*)\]\((?P<file>[\w./-]+\.\w+)(?P<anchor>#[^)]*)?\)", re.S)
WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass
class Chapter:
    """A notebook, what its metadata says it needs of a data set, and its parameters' defaults."""

    path: Path
    task: str
    defaults: dict[str, Any]
    on_own_data: bool

    @classmethod
    def read(cls, path: Path) -> "Chapter":
        """Read the chapter in this file."""
        notebook = json.loads(path.read_bytes())
        tagged = (cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", []))
        defaults = assignments("\n".join("".join(cell["source"]) for cell in tagged))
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
    if name.endswith(".ipynb") and Path(name).is_file():
        return Chapter.read(Path(name).absolute())

    chapters = all_chapters()
    for chapter in chapters:
        number, title = chapter.path.stem.split("_", 1)
        if name.lower().replace("-", "_") in (number, number[1], title, chapter.path.stem, chapter.path.name):
            return chapter
    raise ValueError(f"There is no notebook called {name}. {suggestion(name, (c.path.stem[3:] for c in chapters))}")


def copy_notebooks(folder: Path, solutions: bool) -> None:
    """Copy the notebooks out for editing, with the guides that they link to. Nothing is overwritten."""
    copies = {chapter.path.resolve(): folder / chapter.path.name for chapter in all_chapters()}
    copies |= {guide.resolve(): folder / "docs" / guide.name for guide in bundled("docs").glob("*.md")}
    copies[bundled("data/README.md").resolve()] = folder / "docs" / "data.md"
    if taken := [copy for copy in copies.values() if copy.exists()]:
        raise FileExistsError(f"{taken[0]} exists already, and may hold your edits. Choose another folder.")

    for source, copy in copies.items():
        targets = {original: Path(os.path.relpath(new, copy.parent)).as_posix() for original, new in copies.items()}
        text = source.read_text("utf-8")
        if source.suffix == ".ipynb":
            notebook = moved(json.loads(text), source, targets)
            for cell in notebook["cells"] if not solutions else ():
                cell["source"] = SOLUTION.sub("", "".join(cell["source"]))
            text = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
        else:
            text = _relink(text, source, targets)
        with atomic(copy) as temporary:
            temporary.write_text(text, "utf-8")


def moved(notebook: Any, source: Path, targets: Mapping[Path, str]) -> Any:
    """Fit a notebook for a place other than `source`: attach its pictures, and point its links at `targets`."""
    for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "markdown"):
        text, attached = "".join(cell["source"]), {}
        for path in ((source.parent / link["file"]).resolve() for link in LINK.finditer(text) if link["picture"]):
            kind = mimetypes.guess_type(path)[0] or ""
            if path.is_file() and kind.startswith("image/"):
                cell.setdefault("attachments", {})[path.name] = {kind: base64.b64encode(path.read_bytes()).decode()}
                attached[path] = f"attachment:{path.name}"
        cell["source"] = _relink(text, source, {**targets, **attached})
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
        if not link["file"]:
            return link[0]
        target = targets.get((source.parent / link["file"]).resolve())
        return f"{link['picture']}[{link['text']}]({target}{link['anchor'] or ''})" if target else link["text"]

    return LINK.sub(new_link, text)
