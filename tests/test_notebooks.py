"""What nbval itself does not check: that it can fail, and that the solutions run."""

import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from zslcore.course.chapters import SOLUTION, all_chapters, find_chapter

# Each spoils only the full-size scores, so the tiny examples pass and the stored results must catch it.
SPOIL = """
import numpy, zslcore
honest = zslcore.{0}.decision_function
def spoilt(self, X):
    scores = honest(self, X)
    if len(X) > 100:
        scores[::3] = numpy.roll(scores[::3], len(X) // 7, axis=0)
    return scores
zslcore.{0}.decision_function = spoilt
"""


@pytest.mark.parametrize(("chapter", "method"), [("costa", "COSTA"), ("sp_zsr", "SPZSR")])
def test_nbval_fails_when_scores_are_spoilt(tmp_path, chapter, method):
    notebook = nbformat.read(find_chapter(chapter).path, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SPOIL.format(method)))
    nbformat.write(notebook, tmp_path / "spoilt.ipynb")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval", "spoilt.ipynb"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 1 and "1 failed" in run.stdout and "report.check(" in run.stdout


@pytest.mark.parametrize("chapter", all_chapters()[1:6], ids=lambda chapter: chapter.path.stem)
def test_the_solutions_run(chapter):
    notebook = nbformat.read(chapter.path, 4)
    solutions = [s for cell in notebook.cells for s in SOLUTION.findall(cell.source)]
    code = [re.search(r"```python\n(.*?)```", solution, re.DOTALL)[1] for solution in solutions]
    assert len(code) >= 2 and all("assert" in source for source in code)
    notebook.cells += map(nbformat.v4.new_code_cell, code)
    NotebookClient(notebook).execute()


@pytest.mark.parametrize("chapter", all_chapters(), ids=lambda chapter: chapter.path.stem)
def test_committed_outputs_are_clean_and_figures_have_alt_text(chapter):
    outputs = [output for cell in nbformat.read(chapter.path, 4).cells for output in cell.get("outputs", [])]
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert pictures and all(picture.metadata["image/png"]["alt"] for picture in pictures)
    assert not any(output.get("name") == "stderr" for output in outputs)
    assert not any("no stored run" in output.get("text", "") for output in outputs)
