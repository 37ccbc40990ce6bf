"""What nbval itself does not check: that a chapter's check can fail, and that the solutions run.

nbval has run every cell already, so these tests run only the cells that they need, and start no kernel.
"""

import ast
import re
import symtable

import nbformat
import numpy as np
import pandas as pd
import pytest

from zslcore import COSTA, SPZSR
from zslcore.course.chapters import LINK, SOLUTION, all_chapters, find_chapter

CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
every_chapter = pytest.mark.parametrize("chapter", all_chapters(), ids=lambda chapter: chapter.path.stem)


def cells_of(chapter):
    return nbformat.read(chapter.path, 4).cells


def names_read(scope):
    own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return own.union(*map(names_read, scope.get_children()))


def names_written(source):
    symbols = symtable.symtable(source, "cell", "exec").get_symbols()
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}


def run_needed(sources, wanted):
    """Run the wanted sources, the parameters, and the earlier sources that define the names which they read."""
    chosen, needed = [], {"output_dir"}
    for source in reversed(sources):
        if source not in wanted and not needed & names_written(source):
            continue
        chosen.insert(0, source)
        for statement in reversed(ast.parse(source).body):
            code = ast.unparse(statement)
            read, written = names_read(symtable.symtable(code, "cell", "exec")), names_written(code)
            needed = (needed - written) | (read - written if isinstance(statement, ast.For) else read)

    namespace = {"__name__": "__main__", "In": chosen, "display": print}
    for source in chosen:
        exec(source, namespace)


@pytest.fixture(autouse=True)
def pandas_options_restored():
    yield
    for option in ("max_rows", "max_columns", "max_colwidth", "width", "html.use_mathjax"):
        pd.reset_option(f"display.{option}")


def a_third_shuffled(self, X, honest=COSTA.decision_function):
    scores = honest(self, X)
    scores[::3] = np.roll(scores[::3], len(X) // 7, axis=0)
    return scores


def not_adapted(self, X):
    return self.base_.decision_function(X)


@pytest.mark.parametrize(
    ("name", "method", "spoilt", "metric"),
    [("costa", COSTA, a_third_shuffled, "Reg P&N Dice"), ("sp_zsr", SPZSR, not_adapted, "accuracy over classes")],
)
def test_the_check_fails_when_a_method_is_spoilt(name, method, spoilt, metric, monkeypatch, capsys):
    monkeypatch.setattr(method, "decision_function", spoilt)
    code = [cell for cell in cells_of(find_chapter(name)) if cell.cell_type == "code"]
    sources = [cell.source for cell in code if "several splits" not in cell.source]  # one split is enough here
    run_needed(sources, [source for source in sources if re.search(r"report\.(record|check)\(", source)])

    checked = next(cell for cell in code if "report.check(" in cell.source)
    assert not checked.metadata.get("tags"), "nbval must compare this cell's output"
    printed = capsys.readouterr().out
    assert checked.outputs[0].text not in printed and metric in printed.split("of the stored run.")[1]


@every_chapter
def test_each_exercise_has_a_cell_for_the_answer_and_a_solution_that_passes_its_check(chapter):
    cells, solved = cells_of(chapter), []
    for cell, after in zip(cells, [*cells[1:], None], strict=True):
        if found := SOLUTION.findall(cell.source):
            assert len(found) == 1 and cell.metadata.tags == ["exercise"]
            assert after.cell_type == "code" and after.metadata.tags == ["answer"] and not after.source
            check = CODE.findall(cell.source.split(found[0])[1])
            assert check and "assert" in check[0], "a hand-out must keep a check"
            solved.append("\n".join([*CODE.findall(found[0]), *check]))

    assert len(solved) >= 2 or chapter.path.stem[:2] in ("00", "06", "07")
    if solved:
        run_needed([cell.source for cell in cells if cell.cell_type == "code"] + solved, solved)


@every_chapter
def test_committed_outputs_are_clean_and_pictures_exist_with_alt_text(chapter):
    cells = cells_of(chapter)
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert all(output.metadata["image/png"]["alt"] for output in outputs if "image/png" in output.get("data", {}))
    assert outputs and not any(output.get("name") == "stderr" for output in outputs)
    assert not any("no stored run" in output.get("text", "") for output in outputs)

    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    for link in (link for link in LINK.finditer(prose) if link["file"]):
        assert link["text"] and (chapter.path.parent / link["file"]).exists(), link[0]
    assert len(re.findall(r"^# ", re.sub(r"```.*?```", "", prose, flags=re.DOTALL), re.MULTILINE)) == 1
