"""The tidy table that every protocol returns: one measurement a row."""

from collections.abc import Iterable

import pandas as pd

from zslcore.datasets.dataset import Dataset

# `condition` names a variant of the protocol. `item` is a label or a class, or empty for the summary.
KEYS = ["dataset", "features", "split", "condition", "method", "metric", "item", "seed"]
COLUMNS = [*KEYS[:-1], "value", "seed", "seconds", "fingerprint"]


def result_rows(data: Dataset, records: Iterable[dict], **common: object) -> pd.DataFrame:
    """Complete the records with what they share. Their `value` is a fraction, and becomes a percentage."""
    shared = {"dataset": data.name, "features": data.features, "fingerprint": data.fingerprint}
    table = pd.DataFrame([{"condition": "", "item": "", "seconds": 0.0, **shared, **common, **r} for r in records])
    return table.assign(value=(100 * table["value"]).round(2), seconds=table["seconds"].round(3))[COLUMNS]


def pick(results: pd.DataFrame, item: str | None = "", **wanted: object) -> pd.DataFrame:
    """The rows whose columns have the wanted values, or one of a list. `item=None` gives the per-item rows."""
    kept = results["item"] != "" if item is None else results["item"] == item
    for column, value in wanted.items():
        kept &= results[column].isin(value if isinstance(value, list) else [value])
    return results[kept]


def table(results: pd.DataFrame, rows: str | list = "method", columns: str | list = "split") -> pd.DataFrame:
    """Mean values to one decimal, in the order that they first appear."""
    return results.pivot_table("value", rows, columns, sort=False).round(1)


def blank_gaps(values: pd.DataFrame) -> pd.DataFrame:
    """The table for display, with nothing where it has NaN."""
    return values.astype(object).where(values.notna(), "")


def with_spread(results: pd.DataFrame, rows: str | list = "method", columns: str | list = "metric") -> pd.DataFrame:
    """As `table`, with the standard deviation over the rows that share a cell, where they differ."""

    def cell(values: pd.Series) -> str:
        return f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if values.nunique() > 1 else "")

    return results.pivot_table("value", rows, columns, aggfunc=cell, sort=False, fill_value="")
