"""Results as a table for a paper."""

from collections.abc import Sequence

import pandas as pd

from zslcore.experiments.rows import SETTINGS, marked, mean_and_spread, pick

HEADLINE = ("mAP", "accuracy over classes", "seen", "unseen", "harmonic mean")
LOWER_IS_BETTER = ("calibration error",)
NEITHER_IS_BETTER = ("tagged", "truly present")
# A row must not start with [ or *, which the line break before it would take for its own argument.
ESCAPES = str.maketrans({
    "&": r"\&", "%": r"\%", "$": r"\$", "#": r"\#", "_": r"\_", "{": r"\{", "}": r"\}", "[": "{[}", "*": "{*}",
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "†": r"$^\dagger$",
})  # fmt: skip


def latex_table(results: pd.DataFrame, metrics: str | Sequence[str] = HEADLINE) -> str:
    r"""Write results as a LaTeX table, with a row per method and each column's best mean in bold.

    One header row names the metrics. Where the results differ in data set, features, split or condition, one more
    row above it says so. Names are escaped. The document needs the booktabs package.

    Parameters
    ----------
    results : DataFrame
        Rows from `evaluate` or `recorded`. Join conventional and generalised rows with `pd.concat`.
    metrics : str or list of str, optional
        The metrics to show. By default these are mAP, accuracy over classes, and the generalised setting's seen,
        unseen and harmonic mean.

    Returns
    -------
    str
        A `tabular` environment. A cell is the mean ± the standard deviation, as in `table`.

    Examples
    --------
    >>> runs = pd.DataFrame({"method": ["Dice", "P&N Dice"], "metric": "mAP", "value": [20.0, 22.0]})
    >>> print(latex_table(runs))
    \begin{tabular}{lc}
    \toprule
     & mAP \\
    \midrule
    Dice & 20.0 \\
    P\&N Dice & \textbf{22.0} \\
    \bottomrule
    \end{tabular}
    <BLANKLINE>
    """
    rows = marked(pick(results, metric=metrics))
    if rows.empty:
        raise ValueError(f"Give metrics that the results have: {', '.join(results['metric'].unique())}.")

    settings = rows.filter(SETTINGS).replace({"condition": {"": "conventional"}})
    differing = settings.loc[:, settings.nunique() > 1].astype(str)
    rows = rows.assign(heading=[_escaped(", ".join(words)) for words in differing.to_numpy()])

    columns = rows.groupby(["heading", "metric"], sort=False)
    cells = pd.DataFrame({(heading, _escaped(metric)): _column(part, metric) for (heading, metric), part in columns})
    cells = cells.loc[rows["method"].unique(), rows["heading"].unique()].rename(index=_escaped).rename_axis(None)
    if differing.empty:
        cells = cells.droplevel(0, axis=1)
    return cells.to_latex(column_format="l" + "c" * len(cells.columns), multicolumn_format="c", na_rep="--")


def _column(rows: pd.DataFrame, metric: str) -> pd.Series:
    values = rows.groupby("method")["value"]
    cells = values.agg(mean_and_spread).map(_escaped)
    if metric in NEITHER_IS_BETTER:
        return cells
    printed = values.mean().map("{:.1f}".format).astype(float)  # means that print alike are both the best
    best = printed.min() if metric in LOWER_IS_BETTER else printed.max()
    return cells.mask(printed == best, cells.map(r"\textbf{{{}}}".format))


def _escaped(text: object) -> str:
    return str(text).translate(ESCAPES)
