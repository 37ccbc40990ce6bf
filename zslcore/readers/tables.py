"""Read CSV and xlsx tables as people save them, into text cells that remember their row numbers."""

import csv
import io
import re
import sys
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from zslcore.readers.limits import check_limit
from zslcore.validation import listed

# Thousands are certain only when another mark follows them, as in 1,500.5 or 1.500,5.
GROUPED = re.compile(r"\d([,. ])\d{3}(?:\1\d{3})*(?=(?!\1)[.,]\d)")
PLAIN = re.compile(r"-?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?")
DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE].*|\s*%)?")
TAG_HEADER = re.compile(r"(labels?|tags?|keywords?|objects?|class(es)?|categor(y|ies))( ?(\d+|id|name))?")


def key(name: object) -> str:
    """What two spellings of one name share.

    >>> key(" Coffee_Table ") == key("coffee  table"), key("007") == key(7.0)
    (True, True)
    """
    text = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())
    return str(int(whole[1])) if (whole := re.fullmatch(r"([0-9]{1,30})([.,]0+)?", text)) else text


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """Map each spelling to the commonest spelling of the same name."""
    counts, best = Counter(names), dict[str, str]()
    for name in sorted(counts, key=lambda name: (-counts[name], name.swapcase())):
        best.setdefault(key(name), name)
    return {name: best[key(name)] for name in counts}


def read_text(path: Path, what: str = "bytes of text") -> str:
    """A UTF-8 file's text."""
    check_limit(path, path.stat().st_size, what)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f'{path}, line {line}: not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from None


@dataclass
class Table:
    """`cells` is text, with the header's names for columns and the file's row numbers for an index."""

    path: Path
    cells: pd.DataFrame
    has_header: bool = True

    def error(self, row: object, column: object, cause: str) -> ValueError:
        """An error that names the file, the place and the cause."""
        return ValueError(f"{self.path}, row {row}, column {column!r}: {cause}")

    def numbers(self, columns: Iterable, blank: float | None = None) -> pd.DataFrame:
        """These columns as numbers, with decimal points or decimal commas. A blank is `blank`, if allowed."""
        cells = self.cells[list(columns)]
        codes, texts = pd.factorize(cells.to_numpy().ravel())
        values = np.array([number(text, blank) for text in texts], float)
        with_comma = [text for text in texts if "," in text]
        if any(map(DECIMAL_COMMA.fullmatch, with_comma)):
            unclear = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
            why = "other cells have decimal commas, so {!r} could mean thousands. Write it without the point."
        else:
            unclear = re.compile(r"-?\d+,\d{3}")
            why = "in {!r} the comma could mark decimals or thousands. Write it without, or with a point."
        missing = ~np.isfinite(values) & ((texts != "") | (blank is None))
        wrong = missing | (np.fromiter(map(unclear.fullmatch, texts), bool) if with_comma else False)
        if wrong.any():
            index = wrong.argmax()
            if missing[index]:
                why = "{!r} is not a number." if texts[index] else "it is blank, and needs a number."
            row, column = divmod(int(np.argmax(codes == index)), cells.shape[1])
            raise self.error(cells.index[row], cells.columns[column], why.format(texts[index]))
        return pd.DataFrame(values[codes].reshape(cells.shape), cells.index, cells.columns)


def number(text: str, blank: float | None = None) -> float:
    """A cell's value, or NaN."""
    if PLAIN.fullmatch(text):  # a table of features has millions of these
        return float(text.replace(",", "."))
    words = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "": np.nan if blank is None else blank}
    digits = re.sub(GROUPED, lambda found: found[0].replace(found[1], ""), unicodedata.normalize("NFKC", text))
    digits = digits.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(digits[:-1]) / 100 if text.endswith("%") else float(digits.replace("_", "?"))
    except ValueError:
        return words.get(text.lower(), np.nan)


def is_number(text: str) -> bool:
    """Whether a cell holds a number, or a yes or no."""
    return not np.isnan(number(text))


def read_table(path: Path) -> Table:
    """Skip empty rows, empty columns, comments, a title and a total, and take the next row as the header."""
    raw = _sheet_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path)
    rows = {n: row for n, cells in raw if any(row := [cell.strip() for cell in cells])}
    filled = {n: len(row) - row.count("") for n, row in rows.items()}
    rows = {n: row for n, row in rows.items() if not (filled[n] == 1 and row[0].startswith("# "))}
    if len(rows) > 2 and key(rows[max(rows)][0]) in ("total", "totals", "sum"):
        del rows[max(rows)]
    widest = max((filled[n] for n in rows), default=0)
    headers = (n for n, row in rows.items() if filled[n] >= max(2, widest - 1) or _heads_tags(row))
    start = next(headers, None)
    if start is None or start == max(rows):
        raise ValueError(f"{path} needs a header row and at least one row below it, in two columns or more.")
    header = rows[start]
    if _heads_tags(header):  # tags typed with commas and no quotes spill into further cells
        last = max(i for i, cell in enumerate(header) if cell)
        rows = {n: [*row[:last], ", ".join(filter(None, row[last:]))] for n, row in rows.items()}
        header = rows[start]
    has_header = not _is_data(header)
    body = {n: row for n, row in rows.items() if n >= start and not (has_header and row == header)}
    cells = pd.DataFrame(list(body.values()), list(body), dtype=object).fillna("")
    cells = cells.reindex(columns=range(max(cells.shape[1], len(header))), fill_value="")
    names = [*header, *[""] * cells.shape[1]] if has_header else [f"column {j + 1}" for j in cells]
    for j in cells:
        if not names[j] and any(names[:j]) and (cells[j] != "").any():
            row = (cells[j] != "").idxmax()
            raise ValueError(f"{path}, row {row}: column {j + 1} has a value but no name in the header.")
    used = [j for j in cells if (names[j] and has_header) or (cells[j] != "").any()]
    cells = cells[used].set_axis([names[j] or f"column {j + 1}" for j in used], axis=1)
    if len(twice := cells.columns[cells.columns.map(key).duplicated()]):
        raise ValueError(f"{path}, row {start}: the header names {listed(twice)} more than once.")
    return Table(path, cells, has_header)


def _heads_tags(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) == 2 and TAG_HEADER.fullmatch(key(filled[1])) is not None


def _is_data(row: list[str]) -> bool:
    """A first row that starts with a file name, or holds measurements, is not a header."""
    values = [cell for cell in row[1:] if cell]
    ids = len(values) > 2 and all(cell.isdigit() for cell in values) and len(set(values)) == len(values)
    is_file = re.search(r"\.(jpe?g|png|tiff?|bmp|gif|webp)$", row[0], re.IGNORECASE)
    return bool(is_file) or (all(map(is_number, values)) and not ids and row != ["0", "1"])


def _text_rows(path: Path) -> list[tuple[int, list[str]]]:
    text = read_text(path)

    def parse(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return [(reader.line_num, row) for row in reader]

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = [len(row) for _, row in parse("\n".join(text.split("\n", 60)[:60]), delimiter) if len(row) > 1]
        return len(widths), max(Counter(widths).values(), default=0)

    try:
        return parse(text, max("\t;,|", key=regularity))
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table ({error}). Is a quote left open?") from None


def _sheet_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The first sheet that holds a table."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_limit(path, sum(member.file_size for member in archive.infolist()) // 4, "bytes of text")
        with CalamineWorkbook.from_path(path) as book:
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            sheet = next((sheet for sheet in sheets if min(sheet.height, sheet.width) > 1), None)
            if sheet is None:
                return []
            check_limit(path, (sheet.total_height + 1) * (sheet.total_width + 1), "cells")
            rows: list = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # else #N/A reads as blank
    except (zipfile.BadZipFile, CalamineError) as error:
        raise ValueError(f"{path} cannot be read as an xlsx workbook: {error}") from None
    return [(n, list(map(_cell_text, row))) for n, row in enumerate(rows, 1)]


def _cell_text(cell: object) -> str:
    """A workbook keeps every number as a float, but shows 7.0 as 7."""
    if isinstance(cell, float):
        return sys.intern(str(cell).removesuffix(".0"))  # millions of zeros share one string
    return cell.value if isinstance(cell, CellError) else str(cell)


def read_attributes(path: Path) -> pd.DataFrame:
    """A row per class: its name, then numbers."""
    table = read_table(path)
    texts = [column for column in table.cells if not table.cells[column].map(is_number).any()]
    titled = [column for column in table.cells if TAG_HEADER.fullmatch(key(column)) or key(column) == "name"]
    name = next(iter([c for c in titled if c in texts] or titled or texts), table.cells.columns[0])
    # Remarks and running numbers are not attributes.
    skipped = {
        name,
        *titled,
        *(c for c in table.cells if re.fullmatch("id|index|column 1|(remark|comment|note)s?", key(c))),
    }
    if not (columns := [column for column in table.cells if column not in skipped]):
        raise ValueError(f"{path} needs a column of class names, and a column for each attribute.")
    names = table.cells[name]
    for wrong, cause in [
        (names == "", "the class has no name."),
        (names.map(key).duplicated(), "this class has a row already."),
    ]:
        if wrong.any():
            raise table.error(wrong.idxmax(), name, cause)
    check_limit(path, len(names), "labels or classes")
    return table.numbers(columns).set_axis(names.tolist()).sort_index(key=lambda index: index.map(key))
