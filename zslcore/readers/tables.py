"""Read CSV, tab-separated and xlsx tables as people save them, into text cells that remember their row numbers."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import median_high

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from zslcore.readers.cells import OTHER, is_number, key, meaning, value
from zslcore.readers.files import PICTURE_SUFFIXES, read_text, unpacked_size
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.validation import check_unique, listed

Rows = dict[int, list[str]]  # by their numbers in the file

IMAGE_HEADING = re.compile(r"(image|img|file|photo|picture)s? ?(name|path|id|file)?|sourcefile|path|name|id")
TAG_HEADING = re.compile(r"(labels?|tags?|keywords?|objects?|class(es)?|category|categories)( ?(\d+|names?|list))?")
FIRST_HEADING = re.compile(f"|{IMAGE_HEADING.pattern}|{TAG_HEADING.pattern}")
FILE_NAME = re.compile(r"(?i)\S+\.(jpe?g|png|tiff?|heic|webp)")  # a title may end with one, but has spaces
TOTAL = re.compile(r"(totals?|sum|grand total):?")
UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # decimals, or thousands?
DECIMAL_MARKS = {"point": ".", "comma": ","}
# By the decimal mark. Any other mark is spoilt, so that the careful rules decide about it.
AS_PYTHON_READS = {".": str.maketrans(",_", "??"), ",": str.maketrans(",._", ".??"), None: str.maketrans(",._", "???")}
SAMPLE_CELLS = 100_000  # how many show the decimal mark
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
    has_header : bool
    separator : str
        What parts the cells; empty for a workbook.
    """

    path: Path
    cells: pd.DataFrame
    reading: Reading
    has_header: bool
    separator: str
    _meanings: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def check(self, column: str, wrong: pd.Series | np.ndarray, cause: str) -> None:
        """Refuse the first cell of a column that is marked as `wrong`."""
        for row, text in self.cells[column][wrong].items():
            raise ValueError(f"{self.path}, row {row}, column {column!r}: {text!r} {cause}")

    def headed(self, heading: re.Pattern, columns: Iterable[str] | None = None) -> list[str]:
        """The columns with such a heading."""
        return [column for column in (self.cells if columns is None else columns) if heading.fullmatch(key(column))]

    def meanings(self, column: str) -> np.ndarray:
        """The `meaning` of each cell of a column."""
        if column not in self._meanings:
            codes, texts = pd.factorize(self.cells[column])
            self._meanings[column] = np.fromiter(map(meaning, texts), np.int8)[codes]
        return self._meanings[column]

    def has_words(self, column: str) -> bool:
        """Whether a column holds some text, and no number."""
        return not any(map(is_number, self.cells[column])) and OTHER in self.meanings(column)

    def yes_no(self, column: str, blank: float = np.nan) -> np.ndarray:
        """A column as 1 for yes, 0 for no, NaN for ? and `blank` for a blank. Anything else is an error."""
        meanings = self.meanings(column)
        remedy = f"Mend it, or leave the column out: {setting(column, 'ignore')}"
        self.check(column, meanings == OTHER, f"is not a yes, a no, a blank or ?. {remedy}")
        return np.array([1, 0, np.nan, blank], np.float32)[meanings]

    def numbers(self, columns: Iterable, blank: float | None = None) -> pd.DataFrame:
        """These columns as numbers. A blank is `blank`, or an error if that is None."""
        cells, declared = self.cells[list(columns)], self.reading.role("decimal", DECIMAL_MARKS)
        flat = cells.to_numpy().ravel()
        mark = DECIMAL_MARKS[declared] if declared else self._decimal_mark("\n".join(flat[:SAMPLE_CELLS]))
        with suppress(ValueError):  # NumPy reads plain numbers far faster
            plain = np.array("\n".join(flat).translate(AS_PYTHON_READS[mark]).split("\n"), float)
            return pd.DataFrame(np.asarray_chkfinite(plain).reshape(cells.shape), cells.index, cells.columns)

        values = {}
        for text in dict.fromkeys(flat):
            try:
                values[text] = _number(text, mark, declared) if text or blank is None else blank
            except ValueError as cause:
                row, column = cells.eq(text).stack().idxmax()
                raise ValueError(f"{self.path}, row {row}, column {column!r}: {cause}") from None
        return cells.map(values.get)

    def _decimal_mark(self, sample: str) -> str | None:
        """The mark that a `sample` with a number a line shows; else the point, but for a table with semicolons."""
        for mark in ",.":
            if re.search(rf"(?m)^(?!{UNCLEAR.pattern}$)[^{mark}\n]*\d[{mark}]\d[^.,\n]*$", sample):
                return mark
        return None if self.separator == ";" else "."


def _number(text: str, mark: str | None, declared: str | None) -> float:
    if (unclear := UNCLEAR.fullmatch(text)) and (other := unclear[1]) != mark:
        if not declared:
            readings = {f"decimals follow a {name}": setting("decimal", name) for name in DECIMAL_MARKS}
            raise ambiguous(f"in {text!r} the mark could part decimals or thousands.", readings)
        return float(text.replace(other, ""))
    if not np.isfinite(found := value(text)):
        raise ValueError(f"{text!r} is not a number." if text else "it is blank, and needs a number.")
    return found


def read_table(path: Path, reading: Reading | None = None) -> Table:
    """Read a workbook or a text file by the rules in docs/files.md. `reading` gets a note for every skipped row."""
    reading = reading or Reading()
    rows, separator = read_rows(path, reading)
    start = _first_row(rows)
    first = rows.get(start)
    header = first if first and _is_header(path, first, reading) else []
    body = {n: row for n, row in rows.items() if n >= start and row != header}
    if not body:
        raise ValueError(f"{path} needs a header row and at least one row below it.")

    if _ends_with_tags(header):  # tags typed with commas and no quotes spill into further cells
        last = _extent(header) - 1
        body = {n: [*row[:last], ", ".join(filter(None, row[last:]))] for n, row in body.items()}
    cells = _without_total(_named(path, header, body, start))

    skipped = rows.keys() - {start, *cells.index}
    reading.note_names(f"Rows of {path.name} skipped as a title, a repeated header or a total", sorted(skipped))
    if not header:
        reading.note(f"{path.name} has no header: its first row is data.")
    return Table(path, cells, reading, bool(header), separator)


def read_rows(path: Path, reading: Reading) -> tuple[Rows, str]:
    """The rows that are neither empty nor a comment, with their cells stripped; and the separator."""
    raw, separator = (_sheet_rows(path, reading), "") if path.suffix.lower() == ".xlsx" else _text_rows(path)
    rows = {n: row for n, cells in raw.items() if any(row := list(map(str.strip, cells)))}
    return {n: row for n, row in rows.items() if not row[0].startswith("# ") or _extent(row) > 1}, separator


def rectangular(rows: Iterable[list[str]]) -> np.ndarray:
    """Rows of any length as a matrix, less the columns that are empty."""
    return np.array(list(filter(any, zip_longest(*rows, fillvalue=""))), object).T


def names_image(cell: str) -> bool:
    """Whether a cell ends as a picture's file name does."""
    return cell.lower().endswith(PICTURE_SUFFIXES)


def _extent(row: list[str]) -> int:
    return max((j for j, cell in enumerate(row, 1) if cell), default=0)


def _ends_with_tags(row: list[str]) -> bool:
    return (n := _extent(row)) > 1 and bool(TAG_HEADING.fullmatch(key(row[n - 1])))


def _first_row(rows: Rows) -> int:
    """The row that heads images and tags; else the first that is as wide as most, or starts with a file name."""
    sample = list(islice(rows.items(), SAMPLE_ROWS))
    width = median_high([extent for _, row in sample if (extent := _extent(row)) > 1] or [1])
    headers = (n for n, row in sample if IMAGE_HEADING.fullmatch(key(row[0])) and _ends_with_tags(row))
    full = (n for n, row in sample if _extent(row) >= width or _ends_with_tags(row) or FILE_NAME.fullmatch(row[0]))
    return next(chain(headers, full), 0)


def _is_header(path: Path, row: list[str], reading: Reading) -> bool:
    """A row is data if it names an image or is all numbers. Numbers after a word could be either."""
    if declared := reading.role(path.name, ["header", "no header"]):
        return declared == "header"
    first, *others = row
    has_numbers = any(map(is_number, others))
    if any(map(names_image, row)) or (has_numbers and is_number(first)):
        return row == list(map(str, range(len(row))))  # as pandas heads columns without names
    if not has_numbers or FIRST_HEADING.fullmatch(key(first)):
        return True
    readings = {role: setting(path.name, role) for role in ("header", "no header")}
    raise ambiguous(f"{path}: the first row, {listed(row, 5)}, could be a header or data.", readings)


def _named(path: Path, header: list[str], body: Rows, start: int) -> pd.DataFrame:
    """The body under its headings. A column without one is called by its number."""
    matrix = rectangular([header, *body.values()])
    names = pd.Index([name or f"column {j}" for j, name in enumerate(matrix[0], 1)])
    if header and "" in matrix[0, 1:]:
        raise ValueError(
            f"{path}, row {start}: a column has values, but no heading. The columns are {listed(names, 30)}."
        )
    check_unique(names.map(key), f"{path}, row {start}: the header")
    return pd.DataFrame(matrix[1:], list(body), names, dtype=object)


def _without_total(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop a last row that is called a total, if it holds its columns' sums. A word counts as one."""
    last, above = cells.iloc[-1], cells.iloc[:-1]
    if not TOTAL.fullmatch(key(next(filter(None, last)))):
        return cells
    numbers = cells.loc[:, last.map(is_number)].replace("", "0").map(value).fillna(1)
    return above if np.allclose(numbers.sum(), 2 * numbers.iloc[-1], rtol=1e-3) else cells


def _text_rows(path: Path) -> tuple[Rows, str]:
    def parse(text: str, separator: str) -> Rows:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return {reader.line_num: row for row in reader}  # noqa: B035 (the reader counts as it goes)

    def regularity(separator: str) -> tuple[int, int]:
        widths = [width for row in parse(sample, separator).values() if (width := len(row)) > 1]
        return len(widths), max(Counter(widths).values(), default=0)

    text = read_text(path)
    sample = "".join(islice(io.StringIO(text), SAMPLE_ROWS))
    try:
        separator = max("\t;,|", key=regularity)
        return parse(text, separator), separator
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table ({error}). Is a quote left open?") from None


def _sheet_rows(path: Path, reading: Reading) -> Rows:
    """The first visible sheet that holds a table. A single row or column counts only if no sheet has more."""
    try:
        check_limit(path, unpacked_size(path) // 4, "bytes of text")
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible or names)
            sheet = max(sheets, key=lambda sheet: min(sheet.height, sheet.width, 2))
    except CalamineError as error:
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
