"""answers.csv: a user's yes or no about single images, clicked in the review grid or typed."""

import re
from pathlib import Path

import pandas as pd

from zslcore.readers.cells import key
from zslcore.readers.files import read_text
from zslcore.readers.matching import locate
from zslcore.readers.reading import Reading
from zslcore.readers.tables import Table, read_table
from zslcore.storage import write_csv

COLUMNS = ["image", "label", "answer"]
WORDS = {1: "yes", 0: "no", None: ""}
FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")  # what `write_csv` puts before a name such as =1+1


def read_answers(path: Path, ids: list[str]) -> pd.DataFrame:
    """The answers, with the columns `row` (the image's place in `ids`), `label` and `answer` (1 or 0)."""
    table, rows = _opened(path, ids)
    answers = pd.DataFrame({"row": rows, "label": table.cells["label"], "answer": table.yes_no("answer")}).dropna()
    if (unnamed := answers["label"] == "").any():
        raise table.error(unnamed.idxmax(), "label", "it is blank, and needs the label that the answer is about.")

    first = answers.groupby(["row", answers["label"].map(key)])["answer"].transform("first")
    if (torn := answers["answer"] != first).any():
        raise table.error(torn.idxmax(), "answer", "an earlier row gives this image and label the opposite answer.")
    return answers


def save_answer(path: Path, ids: list[str], row: int, label: str, answer: int | None) -> None:
    """Add, change or, with None, take back one answer.

    The file is read afresh, so that rows and columns that were typed meanwhile are kept.
    """
    table, rows = _opened(path, ids)
    cells = table.cells
    same = (rows == row) & (cells["label"].map(key) == key(label))

    if same.any():
        cells.loc[same, "answer"] = WORDS[answer]
    else:
        cells = pd.concat([cells, pd.DataFrame([[ids[row], label, WORDS[answer]]], columns=COLUMNS)])
    write_csv(cells, path)


def _opened(path: Path, ids: list[str]) -> tuple[Table, pd.Series]:
    """The file's cells, and the place in `ids` of each row's image."""
    words = re.findall(r"\w+", read_text(path).casefold()) if path.exists() else []
    if set(words) <= set(COLUMNS):  # no answer yet
        return Table(path, pd.DataFrame(columns=COLUMNS, dtype=object), Reading(), 1, ","), pd.Series(dtype=int)

    table = read_table(path)
    cells = table.cells.rename(columns=lambda name: key(name) if key(name) in COLUMNS else name)
    if not set(COLUMNS) <= set(cells):
        raise ValueError(f'{path} needs the header "image,label,answer", and then rows such as "a.jpg,snow,yes".')
    table.cells = cells.replace(FORMULA_GUARD, "", regex=True)

    images = locate([(f"row {number}", name) for number, name in table.cells["image"].items()], ids, path)
    return table, pd.Series(pd.Index(ids).get_indexer(images), cells.index)
