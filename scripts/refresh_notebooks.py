"""Rewrite the committed notebooks' outputs, the stored synthetic results and figures/.

Usage: python scripts/refresh_notebooks.py [NOTEBOOK...]
"""

import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
import papermill
from nbclient import NotebookClient

from zslcore.course.chapters import all_chapters, drop_widgets, find_chapter
from zslcore.experiments.recorded import read_results
from zslcore.experiments.rows import KEYS, pick

ROOT = Path(__file__).parents[1]
QUIET = {"extra_arguments": ["--log-level=CRITICAL"]}

for chapter in [find_chapter(name) for name in sys.argv[1:]] or all_chapters():
    name = chapter.path.stem
    # The first run stores the results and warms the cache. The second shows them checked, with no progress bar.
    with tempfile.TemporaryDirectory() as folder:
        papermill.execute_notebook(
            chapter.path, Path(folder, "out.ipynb"), {"output_dir": folder}, progress_bar=False, **QUIET
        )
        for old in ROOT.glob(f"figures/{name[:2]}_*.png"):
            old.unlink()
        shutil.copytree(Path(folder, "figures"), ROOT / "figures", dirs_exist_ok=True)
        if Path(folder, "results.csv").exists():
            stored = pick(read_results(Path(folder, "results.csv")))[[*KEYS, "value"]]
            stored.to_csv(ROOT / "notebooks" / "expected" / f"{name}.csv", index=False, lineterminator="\n")
    notebook = NotebookClient(
        nbformat.read(chapter.path, 4), record_timing=False, coalesce_streams=True, **QUIET
    ).execute()
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(drop_widgets(notebook), chapter.path)
    print(name)
