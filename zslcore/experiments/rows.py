"""The tidy table that every protocol returns, one measurement a row, and the summaries made from it."""

from collections.abc import Iterable

import pandas as pd

from zslcore.readers.dataset import Dataset

# `condition` names a variant of the protocol. `item` is a label or a class, or empty for the summary.
SETTINGS = ["dataset", "features", "split", "condition"]
KEYS = [*SETTINGS, "method", "metric", "item", "seed"]
COLUMNS = [*SETTINGS, "method", "metric", "item", "value", "seed", "seconds", "fingerprint", "transductive"]
TRANSDUCTIVE_MARK = " †"


def result_rows(data: Dataset, records: Iterable[dict], **common: object) -> pd.DataFrame:
    """Complete the records with what they share. Their `value` is a fraction, and becomes a percentage."""
    shared = {"dataset": data.name, "features": data.features, "fingerprint": data.fingerprint}
    defaults = {"condition": "", "item": "", "seconds": 0.0, "transductive": False}
    rows = pd.DataFrame([defaults | shared | common | record for record in records])
    return rows.assign(value=(100 * rows["value"]).round(2), seconds=rows["seconds"].round(3))[COLUMNS]


def pick(results: pd.DataFrame, item: str | None = "", **wanted: object) -> pd.DataFrame:
    """Select results rows.

    Parameters
    ----------
    results : DataFrame
        Rows from `evaluate` or `recorded`.
    item : str or None, default ""
        "" keeps the summary rows, None the rows of single labels or classes, and a name that one's rows.
    **wanted
        A column's name, with the value that it must have or a list of them.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from zslcore import recorded
    >>> len(pick(recorded("papers"), paper="COSTA", method="Dice", split=["ZS75", "ZS50"]))
    2
    """
    items = results.get("item", pd.Series("", results.index))
    kept = items != "" if item is None else items == item
    for column, value in wanted.items():
        if column not in results:
            raise ValueError(f"Results have no column {column!r}. They have: {', '.join(results)}.")
        kept &= results[column].isin(value if isinstance(value, list | tuple) else [value])
    return results[kept]


def table(results: pd.DataFrame, rows: str | list = "method", columns: str | list | None = None) -> pd.DataFrame:
    """Summarise results as text: the mean ± the standard deviation of the rows that share a cell.

    A dagger marks the transductive methods, which saw the whole test batch. Export the table with
    pandas' own `to_csv`. For a paper, use `latex_table`.

    Parameters
    ----------
    results : DataFrame
        Rows from `evaluate` or `recorded`. Those of single labels or classes are used only when there are no others.
    rows : str or list of str, default "method"
        The columns of `results` that go down the table.
    columns : str or list of str, optional
        Those that go across. By default, whichever of data set, features, split, condition and metric has more than one
        value.

    Returns
    -------
    DataFrame of str

    Examples
    --------
    >>> runs = {"method": "ours", "metric": "mAP", "seed": [0, 1], "value": [20.0, 22.0], "transductive": True}
    >>> table(pd.DataFrame(runs)).loc["ours †", "mAP"]
    '21.0 ± 1.4'
    """
    return _pivot(marked(results), rows, columns, mean_and_spread).fillna("")


def mean_and_spread(values: pd.Series) -> str:
    """The text of a table's cell."""
    mean = f"{values.mean():.1f}"
    return f"{mean} ± {values.std():.1f}" if len(values) > 1 else mean


def marked(results: pd.DataFrame) -> pd.DataFrame:
    """The results with a dagger after the name of each transductive method."""
    if "transductive" not in results:
        return results
    names = results["method"]
    return results.assign(method=names.mask(results["transductive"].eq(True), names.astype(str) + TRANSDUCTIVE_MARK))


def means(results: pd.DataFrame, rows: str | list = "method", columns: str | list | None = None) -> pd.DataFrame:
    """Summarise results as numbers, for a chart or a sum: each cell's mean, to one decimal.

    Parameters
    ----------
    results, rows, columns
        As for `table`.

    Returns
    -------
    DataFrame of float
    """
    return _pivot(results, rows, columns, "mean").round(1)


def _pivot(results: pd.DataFrame, rows: str | list, columns: str | list | None, summary: object) -> pd.DataFrame:
    rows = [rows] if isinstance(rows, str) else rows
    if len(summaries := pick(results)) and "item" not in rows:
        results = summaries

    if columns is None:
        settings = [key for key in [*SETTINGS, "method", "metric"] if key in results and key not in rows]
        columns = [key for key in settings if results[key].nunique() > 1] or settings[-1:]
    columns = [columns] if isinstance(columns, str) else columns

    if "metric" in results and (results.groupby([*rows, *columns])["metric"].nunique() > 1).any():
        raise ValueError('A cell would average different metrics. Keep one, as in pick(results, metric="mAP").')
    return results.pivot_table("value", rows, columns, aggfunc=summary, sort=False)
