"""answers.csv: a user's yes or no about single images, and the labels that they dropped or renamed.

The file is a log. Rows are only ever appended, and a later row wins over an earlier one.
"""

import csv
import math
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from filelock import FileLock

from zslcore.own_data.batch import Batch
from zslcore.readers.cells import NO, UNKNOWN, YES, key, meaning
from zslcore.readers.reading import Reading
from zslcore.readers.tables import read_rows
from zslcore.storage import plain_text, spreadsheet_text, writing

COLUMNS = ["image", "label", "answer"]
WORDS = {1: "yes", 0: "no", None: "?"}
VALUES = {YES: 1.0, NO: 0.0, UNKNOWN: math.nan}
WHOLE_LABEL = "*"  # in place of an image, in a row that says "drop", "keep" or "rename to ..."


class AnswerLog:
    """What the rows of a file add up to, and those of a workbook of the same name before it.

    `answers` has, for each label's present name, the answer about each row of the collection. NaN was taken back.
    `unmatched` has the names of the images that the collection lacks.
    """

    def __init__(self, path: Path, collection: Batch, labels: list) -> None:
        self.names = {key(label): label for label in labels}
        self.answers: dict[str, dict[int, float]] = defaultdict(dict)
        self.dropped: dict[str, None] = {}
        self.unmatched: list[str] = []

        for file in (path.with_suffix(".xlsx"), path):
            header, rows, _ = _table(file)
            for number, row in rows.items():
                cells = dict(zip_longest(header, map(plain_text, row), fillvalue=""))
                image, label, answer = map(cells.get, COLUMNS)
                if answer and not self._take(image, label, answer, collection) and not row[0].startswith("#"):
                    raise ValueError(f"{file}, row {number}: expected an image, a label, and yes or no, not {row}.")

    def name(self, label: str) -> str:
        """What a label is called now."""
        return self.names.setdefault(key(label), label)

    def _take(self, image: Any, label: Any, answer: str, collection: Batch) -> bool:
        """Apply one row, and say whether it made sense."""
        label = self.name(label)
        if image == WHOLE_LABEL:
            return self._change(label, answer)

        value = VALUES.get(meaning(answer))
        if not label or value is None:
            return False
        if (row := collection.find(image)) is None:
            self.unmatched.append(image)
        else:
            self.answers[label][row] = value
        return True

    def _change(self, label: str, change: str) -> bool:
        match change.split(maxsplit=2):
            case ["drop"]:
                self.dropped.setdefault(label)
            case ["keep"]:
                self.dropped.pop(label, None)
            case ["rename", "to", new]:
                self.names = {folded: new if name == label else name for folded, name in self.names.items()}
                self.names[key(new)] = new
                self.answers[new] = self.answers.pop(new, {}) | self.answers.pop(label, {})
            case _:
                return False
        return True


def append_answer(path: Path, image: str, label: str, answer: str) -> None:
    """Add a row in the file's own layout. All else in the file stays as it is, and a link stays a link."""
    path = path.resolve()
    with writing(path), FileLock(path.with_name(f".{path.name}.lock")):
        header, _, separator = _table(path)
        cells = {"image": image, "label": label, "answer": answer}
        row = [spreadsheet_text(cells.get(column, "")) for column in header or COLUMNS]

        with path.open("a", encoding="utf-8-sig", newline="") as file:
            if path.read_bytes()[-1:] not in b"\r\n":  # the last line was typed without its end
                file.write("\r\n")
            csv.writer(file, delimiter=separator).writerows([row] if header else [COLUMNS, row])


def _table(path: Path) -> tuple[list[str], dict[int, list[str]], str]:
    """The header, if there is one yet; the rows under it, by their numbers; and the separator."""
    rows, separator = read_rows(path, Reading()) if path.exists() else ({}, "")
    for start, row in rows.items():
        header = list(map(key, row))
        if set(header).issuperset(COLUMNS):
            return header, {n: cells for n, cells in rows.items() if n > start and cells != row}, separator
    if rows:
        raise ValueError(f'{path} needs the header "image,label,answer", and then rows such as "a.jpg,snow,yes".')
    return [], {}, ","
