"""The notebooks as files: find them, copy them out, and turn them into pages."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zslcore.course.parameters import assignments, suggestion
from zslcore.storage import atomic, bundled

SOLUTION = re.compile(r"\s*<details>\s*<summary>Solution</summary>.*?</details>", re.DOTALL)
# nbconvert's own template drops a figure's alt text.
WITH_ALT_TEXT = """{% extends "index.html.j2" %}{% block data_png scoped %}
<div class="jp-RenderedImage jp-OutputArea-output">
<img src="data:image/png;base64,{{ output.data['image/png'] }}"
     alt="{{ output | get_metadata('alt', 'image/png') | e }}">
</div>{% endblock data_png %}"""
WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass
class Chapter:
    """A notebook, what its metadata says it needs of a data set, and its parameters' defaults."""

    path: Path
    task: str
    defaults: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Chapter":
        notebook = json.loads(path.read_bytes())
        tagged = (cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", []))
        defaults = assignments("\n".join("".join(cell["source"]) for cell in tagged))
        return cls(path, notebook["metadata"].get("zslcore", {}).get("task", "any"), defaults)


def all_chapters() -> list[Chapter]:
    """The course, in order."""
    return [Chapter.read(path) for path in sorted(bundled("notebooks").glob("*.ipynb"))]


def find_chapter(name: str) -> Chapter:
    """The chapter called `costa`, `02` or `02_costa`, or an edited copy by its path."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Chapter.read(Path(name).absolute())
    chapters = all_chapters()
    for chapter in chapters:
        number, title = chapter.path.stem.split("_", 1)
        if name.lower().replace("-", "_") in (number, number[1], title, chapter.path.stem, chapter.path.name):
            return chapter
    raise ValueError(f"There is no notebook called {name}. {suggestion(name, (c.path.stem[3:] for c in chapters))}")


def copy_notebooks(folder: Path, solutions: bool) -> None:
    """Copy the notebooks out for editing. Nothing is overwritten."""
    targets = {chapter.path: folder / chapter.path.name for chapter in all_chapters()}
    if taken := [target for target in targets.values() if target.exists()]:
        raise FileExistsError(f"{taken[0]} exists already, and may hold your edits. Choose another folder.")
    for source, target in targets.items():
        notebook = json.loads(source.read_bytes())
        for cell in notebook["cells"] if not solutions else ():
            cell["source"] = SOLUTION.sub("", "".join(cell["source"])).splitlines(keepends=True)
        with atomic(target) as temporary:
            temporary.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")


def drop_widgets(notebook: Any) -> Any:
    """Remove sliders and progress bars, which are dead without a kernel. Their pictures stay."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]
    return notebook


def to_html(notebook: Any, title: str) -> str:
    """The notebook as one page."""
    from nbconvert import HTMLExporter

    exporter = HTMLExporter(raw_template=WITH_ALT_TEXT, exclude_input_prompt=True, exclude_output_prompt=True)
    return exporter.from_notebook_node(drop_widgets(notebook), {"metadata": {"name": title}})[0]
