"""Ready features in a table. Its first lines show its form, so that pandas can read the millions of numbers below."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.readers.cells import is_number, key, value
from zslcore.readers.columns import declared_roles
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading
from zslcore.readers.tables import IMAGE_HEADING, TAG_HEADING, Table, is_total, read_table

OPENING_LINES = 12


def read_feature_table(path: Path, reading: Reading) -> dict[str, Any]:
    """The `features`, their `headings`, and the rows' `ids` if a column names them."""
    if path.suffix.lower() != ".xlsx":
        check_limit(path, path.stat().st_size, "bytes of text")
        try:
            return _plain_table(path, reading)
        except ValueError:  # the table's rules forgive more than pandas does, or name the cell
            pass
    table = read_table(path, reading)
    names, features = _roles(table)
    return _arrays(table, table.numbers(features).to_numpy(), features, table.cells.get(names))


def _arrays(table: Table, X: np.ndarray, features: list[str], ids: pd.Series | None) -> dict[str, Any]:
    arrays = {"features": X, "headings": features if table.header_row else []}
    return arrays if ids is None else arrays | {"ids": ids.to_numpy()}


def _roles(table: Table) -> tuple[str | None, list[str]]:
    """The column that names the rows, and those that are features. Labels and row numbers are not."""
    cells, declared = table.cells, declared_roles(table)
    first_row = dict(zip(cells.columns, cells.iloc[0], strict=True))
    free = [column for column in cells.columns if column not in declared]

    labels = [column for column in free if TAG_HEADING.fullmatch(key(column))]
    words = [c for c in free if np.isnan(value(first_row[c])) and not any(map(is_number, cells[c])) and any(cells[c])]
    headed = [column for column in free if IMAGE_HEADING.fullmatch(key(column))]
    unnamed = [column for column in free[:1] if table.header_row and column == "column 1"]
    naming = [column for column, role in declared.items() if role == "image"]
    naming += sorted(headed, key=lambda column: column not in words) + [c for c in words if c not in labels] + unnamed

    names = next(iter(naming), None)
    ignored = {*naming, *labels, *(column for column, role in declared.items() if role != "number")}
    what = f"Columns of {table.path.name} that are not features, and were ignored"
    table.reading.note_names(what, sorted(ignored - {names}))
    return names, [column for column in cells.columns if column not in ignored]


def _plain_table(path: Path, reading: Reading) -> dict[str, Any]:
    """Raises a ValueError unless every row is like the first few."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, OPENING_LINES + 1))
    if len(lines) <= OPENING_LINES:
        raise ValueError("the table is short")
    table = read_table(path, reading, "".join(lines))
    names, features = _roles(table)
    mark = table.decimal_mark(table.cells[features].to_numpy().ravel().tolist())

    columns, numeric = table.cells.columns, set(features)
    body = pd.read_csv(
        path, sep=table.separator, header=None, skiprows=table.cells.index[0] - 1, decimal=mark or ",",
        dtype={j: "float32" if column in numeric else str for j, column in enumerate(columns)}, na_filter=False,
        encoding="utf-8-sig",
    ).set_axis(columns, axis=1)  # fmt: skip

    X, ids = body[features].to_numpy(np.float32), None if names is None else body[names].str.strip()
    if not np.isfinite(X).all():
        raise ValueError("a cell is no plain number")
    if ids is not None and is_total(ids.iloc[-1]):
        raise ValueError("the last row is a total")
    return _arrays(table, X, features, ids)
