"""Read CSV, tab-separated and xlsx tables as people save them, into text cells that remember their row numbers."""

import csv
import io
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import median_high

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from zslcore.readers.cells import OTHER, is_number, key, meaning, value
from zslcore.readers.files import IMAGE_SUFFIXES, read_text
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.validation import listed

Rows = dict[int, list[str]]  # by their numbers in the file

IMAGE_HEADING = re.compile(r"(image|img|file|photo|picture)s? ?(name|path|id|file)?|path|name|id")
TAG_HEADING = re.compile(
    r"((?P<plural>labels|tags|keywords|objects|classes|categories)|label|tag|keyword|object|class|category)"
    r"( ?(\d+|id|name|(?P<list>ids|names|list)))?"
)

UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # decimals, or thousands?
DECIMAL_MARKS = {"point": ".", "comma": ","}
SAMPLE_ROWS = 60  # how many show a table's separator and width


@dataclass
class Table:
    """A table's cells, as text.

    Attributes
    ----------
    path : Path
        The file.
    cells : DataFrame
        Its index is the file's row numbers. A column without a heading is called "column 1" and so on.
    reading : Reading
        The declared roles, and the notes.
    header_row : int or None
        The header's row number, if there is a header.
    separator : str
        What parts the cells; empty for a workbook.
    """

    path: Path
    cells: pd.DataFrame
    reading: Reading
    header_row: int | None
    separator: str
    _meanings: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def error(self, row: object, column: object, cause: str) -> ValueError:
        """An error that names the file, the place and the cause."""
        return ValueError(f"{self.path}, row {row}, column {column!r}: {cause}")

    def without_header(self) -> "Table":
        """The same table, with its header as its first row."""
        first = pd.DataFrame([self.cells.columns], [self.header_row], self.cells.columns, dtype=object)
        names = [f"column {j + 1}" for j in range(first.shape[1])]
        first = first.mask(first == names, "")
        self.reading.note(f"{self.path.name} has no header: its first row is data.")
        return replace(self, cells=pd.concat([first, self.cells]).set_axis(names, axis=1), header_row=None)

    def meanings(self, column: str) -> np.ndarray:
        """The `meaning` of each cell of a column."""
        if column not in self._meanings:
            codes, texts = pd.factorize(self.cells[column])
            self._meanings[column] = np.fromiter(map(meaning, texts), np.int8)[codes]
        return self._meanings[column]

    def yes_no(self, column: str, blank: float = np.nan) -> pd.Series:
        """A column as 1 for yes, 0 for no, NaN for ? and `blank` for a blank. Anything else is an error."""
        meanings = self.meanings(column)
        if (meanings == OTHER).any():
            row = self.cells.index[np.argmax(meanings == OTHER)]
            cause = f"{self.cells.at[row, column]!r} is not a yes, a no, a blank or ?."
            raise self.error(row, column, f"{cause} Mend it, or leave the column out: {setting(column, 'ignore')}")
        return pd.Series(np.array([1, 0, np.nan, blank], np.float32)[meanings], self.cells.index)

    def numbers(self, columns: Iterable, blank: float | None = None) -> pd.DataFrame:
        """These columns as numbers. A blank is `blank`, or an error if that is None."""
        cells = self.cells[list(columns)]
        codes, texts = pd.factorize(cells.to_numpy().ravel())
        values = np.fromiter(map(value, texts), float)

        def place(index: int) -> tuple[object, object]:
            row, column = divmod(int(np.argmax(codes == index)), cells.shape[1])
            return cells.index[row], cells.columns[column]

        for index in np.flatnonzero(~np.isfinite(values)).tolist():
            if texts[index] or blank is None:
                cause = f"{texts[index]!r} is not a number." if texts[index] else "it is blank, and needs a number."
                raise self.error(*place(index), cause)
            values[index] = blank

        declared, mark = self.reading.role("decimal", DECIMAL_MARKS), self.decimal_mark(texts)
        for index, text in enumerate(texts):
            if (unclear := UNCLEAR.fullmatch(text)) and unclear[1] != mark:
                if not declared:
                    raise self.error(*place(index), str(_decimals_or_thousands(text)))
                values[index] = float(text.replace(unclear[1], ""))
        return pd.DataFrame(values[codes].reshape(cells.shape), cells.index, cells.columns)

    def decimal_mark(self, texts: Iterable[str]) -> str | None:
        """The declared mark; else the one that `texts` show; else the point, but for a table with semicolons."""
        if declared := self.reading.role("decimal", DECIMAL_MARKS):
            return DECIMAL_MARKS[declared]
        clear = "\n".join(text for text in texts if not UNCLEAR.fullmatch(text))
        for mark in ",.":
            if re.search(rf"(?m)^[^{mark}\n]*\d[{mark}]\d[^.,\n]*$", clear):
                return mark
        return None if self.separator == ";" else "."


def _decimals_or_thousands(text: str) -> ValueError:
    mark, other = ("point", "comma") if "." in text else ("comma", "point")
    readings = {"decimals": setting("decimal", mark), "thousands": setting("decimal", other)}
    return ambiguous(f"in {text!r} the {mark} could mark decimals or thousands.", readings)


def read_table(path: Path, reading: Reading | None = None, text: str | None = None) -> Table:
    """Read a table by the rules in docs/files.md.

    Parameters
    ----------
    path : Path
        A workbook, or a text file.
    reading : Reading, optional
        It gets a note for every row that is skipped.
    text : str, optional
        What to read in place of the file's whole text.
    """
    reading = reading or Reading()
    rows, separator = read_rows(path, reading, text)
    start = _first_row(rows)
    header = rows[start] if rows and _is_header(rows[start]) else []
    body = {n: row for n, row in rows.items() if n >= start and row != header}
    if not body:
        raise ValueError(f"{path} needs a header row and at least one row below it.")

    if _ends_with_tags(header):  # tags typed with commas and no quotes spill into further cells
        last = _extent(header) - 1
        body = {n: [*row[:last], ", ".join(filter(None, row[last:]))] for n, row in body.items()}
    cells = _named(path, header, body, start)
    if _ends_with_total(cells):
        cells = cells.iloc[:-1]

    skipped = rows.keys() - {start, *cells.index}
    reading.note_names(f"Rows of {path.name} skipped as a title, a repeated header or a total", sorted(skipped))
    if not header:
        reading.note(f"{path.name} has no header: its first row is data.")
    return Table(path, cells, reading, start if header else None, separator)


def read_rows(path: Path, reading: Reading, text: str | None = None) -> tuple[Rows, str]:
    """The rows that are neither empty nor a comment, with their cells stripped; and the separator."""
    if path.suffix.lower() == ".xlsx":
        raw, separator = _sheet_rows(path, reading), ""
    else:
        raw, separator = _text_rows(path, read_text(path) if text is None else text)
    rows = {n: row for n, cells in raw.items() if any(row := [cell.strip() for cell in cells])}
    comments = {n for n, row in rows.items() if row[0].startswith("# ") and not any(row[1:])}
    reading.note_names(f"Rows of {path.name} skipped as comments", sorted(comments))
    return {n: row for n, row in rows.items() if n not in comments}, separator


def names_image(cell: str) -> bool:
    """Whether a cell ends as an image's file name does."""
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _is_file_name(cell: str) -> bool:
    return names_image(cell) and " " not in cell  # a title may end with one


def _extent(row: list[str]) -> int:
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def _ends_with_tags(row: list[str]) -> bool:
    return _extent(row) > 1 and TAG_HEADING.fullmatch(key(row[_extent(row) - 1])) is not None


def _first_row(rows: Rows) -> int:
    """The row that heads images and tags; else the first that is as wide as most or names an image; else 0."""
    sample = dict(islice(rows.items(), SAMPLE_ROWS))
    width = median_high([extent for extent in map(_extent, sample.values()) if extent > 1] or [1])
    headers = [n for n, row in sample.items() if IMAGE_HEADING.fullmatch(key(row[0])) and _ends_with_tags(row)]
    full = [n for n, row in sample.items() if _extent(row) >= width or _ends_with_tags(row) or _is_file_name(row[0])]
    return next(iter(headers + full), 0)


def _is_header(row: list[str]) -> bool:
    """A row is data if it names an image, or if it is numbers that neither follow a heading nor count up."""
    first, *others = row[: _extent(row)]
    is_headed = not first or IMAGE_HEADING.fullmatch(key(first)) or TAG_HEADING.fullmatch(key(first))
    is_numbers = all(np.isfinite(value(cell)) for cell in filter(None, others or [first]))

    numbers = list(filter(is_number, row))
    counts_up = len(numbers) > 1 and all(map(str.isdecimal, numbers)) and numbers == sorted(set(numbers), key=int)
    return not any(map(names_image, row)) and bool(is_headed or not is_numbers or counts_up)


def _named(path: Path, header: list[str], body: Rows, start: int) -> pd.DataFrame:
    """The body under its headings, less the columns that have neither a heading nor a value."""
    width = max(map(len, [header, *body.values()]))
    names, *padded = (row + [""] * (width - len(row)) for row in [header, *body.values()])
    cells = pd.DataFrame(np.array(padded, object), list(body), dtype=object)
    filled = cells.to_numpy() != ""

    used = [j for j, has_value in enumerate(filled.any(axis=0)) if has_value or names[j]]
    for j in used[1:] if header else ():
        if not names[j]:
            row = cells.index[filled[:, j].argmax()]
            raise ValueError(f"{path}, row {row}: column {j + 1} has a value but no name in the header (row {start}).")

    cells = cells[used].set_axis([names[j] or f"column {i + 1}" for i, j in enumerate(used)], axis=1)
    if len(twice := cells.columns[cells.columns.map(key).duplicated()]):
        raise ValueError(f"{path}, row {start}: the header names {listed(twice)} more than once.")
    return cells


def is_total(cell: str) -> bool:
    """Whether a cell is what a row of totals is called."""
    return key(cell).rstrip(":") in ("total", "totals", "sum", "grand total")


def _ends_with_total(cells: pd.DataFrame) -> bool:
    """The last row is called a total, and its numbers are their columns' sums. A word counts as one."""
    if len(cells) < 2 or not is_total(next(filter(None, cells.iloc[-1]), "")):
        return False
    numbers = cells.loc[:, cells.iloc[-1].map(is_number)].map(lambda cell: value(cell or "0")).fillna(1)
    return np.allclose(numbers.iloc[:-1].sum(), numbers.iloc[-1], rtol=1e-3)


def _text_rows(path: Path, text: str) -> tuple[Rows, str]:
    def parse(text: str, separator: str) -> Rows:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return {reader.line_num: row for row in reader}  # noqa: B035 (the reader counts as it goes)

    def regularity(separator: str) -> tuple[int, int]:
        widths = [len(row) for row in parse(sample, separator).values() if len(row) > 1]
        return len(widths), max(Counter(widths).values(), default=0)

    sample = "".join(islice(io.StringIO(text), SAMPLE_ROWS))
    try:
        separator = max([mark for mark in "\t;,|" if mark in sample] or [","], key=regularity)
        return parse(text, separator), separator
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table ({error}). Is a quote left open?") from None


def _sheet_rows(path: Path, reading: Reading) -> Rows:
    """The first visible sheet that holds a table. A single row or column counts only if no sheet has more."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_limit(path, sum(member.file_size for member in archive.infolist()) // 4, "bytes of text")
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible or names)
            sheet = max(sheets, key=lambda sheet: min(sheet.height, sheet.width, 2))
    except (zipfile.BadZipFile, CalamineError) as error:
        raise ValueError(f"{path} cannot be read as an xlsx workbook: {error}") from None

    names.remove(sheet.name)
    reading.note_names(f"The table in {path.name} is the sheet {sheet.name!r}. Not read", names)
    check_limit(path, (sheet.total_height + 1) * (sheet.total_width + 1), "cells")
    rows: list = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # else #N/A reads as blank
    return {n: list(map(_cell_text, row)) for n, row in enumerate(rows, 1)}


def _cell_text(cell: object) -> str:
    """A workbook keeps every number as a float, but shows 7.0 as 7."""
    if isinstance(cell, float):
        return sys.intern(str(cell).removesuffix(".0"))  # millions of zeros share one string
    return cell.value if isinstance(cell, CellError) else str(cell)
