"""Rewrite the committed notebooks' outputs, the stored synthetic runs and figures/.

Usage: python scripts/refresh_notebooks.py [NOTEBOOK...]
"""

import base64
import io
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
import papermill
from nbclient import NotebookClient
from PIL import Image

from zslcore.course.chapters import all_chapters, drop_widgets, find_chapter
from zslcore.experiments.recorded import read_results
from zslcore.experiments.rows import KEYS, pick

ROOT = Path(__file__).resolve().parents[1]
EXPECTED = ROOT / "notebooks" / "expected"
LARGE_PICTURE = 200_000  # characters; only grids of photographs are so large
QUIET = {"extra_arguments": ["--log-level=CRITICAL"]}


def store_run(path, folder):
    """Run the chapter, and keep its figures, its results and the parameters that gave them."""
    papermill.execute_notebook(path, folder / "out.ipynb", {"output_dir": str(folder)}, progress_bar=False, **QUIET)

    for old in ROOT.glob(f"figures/{path.stem[:2]}_*.png"):
        old.unlink()
    for figure in folder.glob("figures/*.png"):
        shutil.copy(figure, ROOT / "figures")

    if (folder / "results.csv").exists():
        stored = pick(read_results(folder / "results.csv"))[[*KEYS, "value"]]
        stored.to_csv(EXPECTED / f"{path.stem}.csv", index=False, lineterminator="\n")
        shutil.copy(folder / "parameters" / f"{path.stem}.json", EXPECTED)


def shrink_pictures(notebook):
    """Store large pictures in 256 colours, which takes a third of the space."""
    for data in (output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])):
        if len(data.get("image/png", "")) > LARGE_PICTURE:
            picture, png = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))), io.BytesIO()
            picture.convert("RGB").quantize(256).save(png, "png", optimize=True)
            data["image/png"] = base64.b64encode(png.getvalue()).decode()


def rewrite_outputs(path):
    """Run it again, so that its results show as checked, and with a warm cache, so that no progress bar shows."""
    notebook = NotebookClient(nbformat.read(path, 4), record_timing=False, coalesce_streams=True, **QUIET).execute()
    shrink_pictures(notebook)
    notebook.metadata.language_info = {"name": "python"}
    text = nbformat.writes(drop_widgets(notebook)).replace(f"{ROOT}/", "")  # no path of this machine is committed
    path.write_text(f"{text}\n", "utf-8")


for chapter in [find_chapter(name) for name in sys.argv[1:]] or all_chapters():
    with tempfile.TemporaryDirectory() as scratch:
        store_run(chapter.path, Path(scratch))
    rewrite_outputs(chapter.path)
    print(chapter.path.stem)
