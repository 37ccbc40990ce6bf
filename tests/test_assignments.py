"""The assignments as hand-outs, and under the real nbgrader: `pytest -m nbgrader tests`."""

import os
import re
import subprocess
import sysconfig

import nbformat
import pytest

from zslcore.cli import main
from zslcore.storage import bundled

# For each assignment: a task, a line of its solution, and a mistake that passes its visible checks.
MISTAKES = {
    "costa": ("rebuild_weights", "S * (1 - np.eye(len(S)))", "S"),
    "names": ("best_regions", "np.sort(by_region, axis=1)[:, -2:]", "by_region[:, -2:]"),
    "sp_zsr": ("match", "linear_sum_assignment(average, maximize=True)[1]", "np.argmax(average, axis=1)"),
}
every_assignment = pytest.mark.parametrize("name", [path.name for path in bundled("assignments/source").iterdir()])


def text_of(path):
    return "\n".join(cell.source for cell in nbformat.read(path, 4).cells)


@pytest.fixture(scope="module")
def handed_out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("students")
    assert main(["notebooks", str(folder), "--no-solutions"]) == 0
    return folder / "assignments/source"


@every_assignment
def test_a_hand_out_keeps_the_visible_checks_and_states_its_points(name, handed_out):
    source = bundled(f"assignments/source/{name}/{name}.ipynb")
    text, cells = text_of(handed_out / name / source.name), nbformat.read(handed_out / name / source.name, 4).cells
    assert "###" not in text and MISTAKES[name][1] in text_of(source) and MISTAKES[name][1] not in text

    graded = [cell for cell in cells if cell.metadata.get("nbgrader", {}).get("points")]
    assert all("assert" in cell.source for cell in graded)
    assert text.count("raise NotImplementedError") == len(graded)

    points = [cell.metadata.nbgrader.points for cell in graded]
    assert points == list(map(int, re.findall(r"\((\d) points?\)", text))) and f"has {sum(points)} points" in text


@pytest.mark.nbgrader
@every_assignment
def test_nbgrader_gives_full_marks_none_and_less_for_a_mistake(name, tmp_path, handed_out, monkeypatch):
    from nbgrader.api import Gradebook

    # nbgrader looks for its helper programs on the PATH, as in an activated environment.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)

    assert main(["notebooks", str(tmp_path)]) == 0
    course = tmp_path / "assignments"

    def nbgrader(*arguments):
        done = subprocess.run(["nbgrader", *arguments], cwd=course, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    nbgrader("generate_assignment", name)
    source = nbformat.read(course / f"source/{name}/{name}.ipynb", 4)
    solutions = {cell.id: cell.source for cell in source.cells if cell.metadata.get("nbgrader", {}).get("solution")}
    task, line, mistake = MISTAKES[name]
    mistaken = {key: text.replace(line, mistake) for key, text in solutions.items()}

    # Students may start from nbgrader's hand-out or from ours.
    released, ours = course / f"release/{name}/{name}.ipynb", handed_out / f"{name}/{name}.ipynb"
    students = {"right": (ours, solutions), "empty": (released, {}), "mistaken": (released, mistaken)}
    for student, (start, answers) in students.items():
        notebook = nbformat.read(start, 4)
        for cell in notebook.cells:
            cell.source = answers.get(cell.id, cell.source)
        (course / "submitted" / student / name).mkdir(parents=True)
        nbformat.write(notebook, course / "submitted" / student / name / start.name)
    nbgrader("autograde", name)

    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        right, empty, mistaken = (book.find_submission(name, student) for student in students)
        assert 0 == empty.score < mistaken.score < right.score == right.max_score
        assert book.find_grade(f"{task}_checks", name, name, "mistaken").score == 0
