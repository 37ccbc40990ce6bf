"""One style for every figure. Functions take tables and return a figure, for `Report.show`."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import ImageOps

from zslcore.features.images import read_image

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = BLUE, ORANGE, GREEN, RED, PINK, SKY, YELLOW, GREY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#999999",
)  # fmt: skip
# A method takes the colour of the first of these that its name contains.
COLOUR_OF = {
    "Supervised": "#444444", "one at a time": ORANGE, "ZeroShot": RED, "JLSE + SP-ZSR": GREEN, "SP-ZSR": BLUE,
    "LNP": PINK, "BL-ZSL": SKY, "shared": GREEN, "Reg P&N": BLUE, "P&N": PINK, "Dice": SKY, "binary": YELLOW,
    "Outside": GREEN, "exact": PINK, "Prior": BLUE,
}  # fmt: skip
# Fonts of Windows, macOS and Linux for the scripts that Matplotlib's own font lacks.
OTHER_SCRIPTS = {
    "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Arial Unicode MS", "Hiragino Sans",
    "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Zen Hei", "Droid Sans Fallback",
}  # fmt: skip

matplotlib.rcParams.update({
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "font.family": ["sans-serif", *sorted(OTHER_SCRIPTS.intersection(font_manager.get_font_names()))],
    "image.cmap": "cividis",
    "legend.frameon": False,
    "text.parse_math": False,  # a label such as $5 is text
})  # fmt: skip


def colour(method: str) -> str:
    """The colour that this method has in every figure.

    Parameters
    ----------
    method : str
        A method's name, as results rows have it.
    """
    return next((value for part, value in COLOUR_OF.items() if part in method), GREY)


def new(rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 4), **shared: Any) -> tuple[Figure, Any]:
    """A figure and its axes.

    Parameters
    ----------
    rows, columns : int, default 1
        The grid of panels.
    size : (float, float), default (7, 4)
        The width and the height, in inches.
    **shared
        For Matplotlib's `Figure.subplots`, such as `sharex`.
    """
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def panels(n: int, height: float, width: float = 7, **shared: Any) -> tuple[Figure, list]:
    """A figure with at most two panels across, so that it can be read on a phone.

    Parameters
    ----------
    n : int
        How many panels.
    height : float
        Of one row of panels, in inches.
    width : float, default 7
        Of the figure, in inches.
    **shared
        For Matplotlib's `Figure.subplots`, such as `sharey`.
    """
    rows = (n + 1) // 2
    figure, axes = new(rows, min(n, 2), (width, rows * height), squeeze=False, **shared)
    for spare in axes.flat[n:]:
        spare.remove()
    return figure, figure.axes


def bars(table: pd.DataFrame, measure: str) -> Figure:
    """A panel per column and a bar per method. A column whose name says "quoted" is hatched.

    Parameters
    ----------
    table : DataFrame
        Numbers, such as `means` gives, with a row per method.
    measure : str
        What the bars measure.
    """
    n_rows, n_columns = table.shape
    figure, axes = panels(n_columns, 1 + 0.25 * n_rows, sharey=True)
    names, places = table.index.map(str), range(n_rows)
    for axis, (column, values) in zip(axes, table.items(), strict=True):
        hatch = "///" if "quoted" in str(column) else None
        drawn = axis.barh(places, values, color=names.map(colour), hatch=hatch, edgecolor="white")
        axis.bar_label(drawn, fmt="%.1f", padding=2)
        axis.set(title=column, xlabel=measure, xmargin=0.25, ylim=(n_rows - 0.4, -0.6))
        axis.set_yticks(places, names)
    return figure


def weights(values: pd.Series, measure: str, title: str, most: int = 10) -> Figure:
    """The largest weights as bars, for and against.

    Parameters
    ----------
    values : Series
        A weight for each name.
    measure : str
        What the weights measure.
    title : str
        The figure's title.
    most : int, default 10
        How many to show.
    """
    values = values.loc[values.abs().nlargest(most).index].sort_values()
    figure, axis = new(size=(6, 1.1 + 0.27 * len(values)))
    axis.barh(values.index.map(str), values, color=np.where(values > 0, BLUE, ORANGE))
    axis.axvline(0, color="black", linewidth=0.8)
    axis.set(xlabel=measure, title=title)
    return figure


def heatmap(table: pd.DataFrame, measure: str, most: int = 40) -> Figure:
    """A square table of similarities, cut to its strongest labels and ordered so that like ones are adjacent.

    Parameters
    ----------
    table : DataFrame
        The same labels down and across.
    measure : str
        What the colours measure.
    most : int, default 40
        How many labels to show.
    """
    import seaborn  # here and below, because it is slow to import
    from scipy.cluster.hierarchy import leaves_list, linkage

    kept = table.sum().nlargest(most).index
    order = kept[leaves_list(linkage(table.loc[kept], "ward", optimal_ordering=True))]
    figure, axis = new(size=(7, 6.2))
    colours = {"cmap": "cividis", "cbar_kws": {"label": measure}}
    seaborn.heatmap(table.loc[order, order], xticklabels=True, yticklabels=True, ax=axis, **colours)
    return figure


def gallery(
    rows: Mapping[Any, Sequence],
    wrong: Mapping[Any, Sequence[bool]] | None = None,
    captions: Mapping[Any, Sequence[str]] | None = None,
    side: int = 96,
) -> Figure:
    """A row of images for each name. Mistakes get a frame and a cross.

    Parameters
    ----------
    rows : dict of name to list of images
        Paths or arrays.
    wrong : dict of name to list of bool, optional
        Which of each row's images are mistakes.
    captions : dict of name to list of str, optional
        What to write under each image.
    side : int, default 96
        About how many pixels wide an image is drawn.
    """
    bare = {"xticks": [], "yticks": [], "frame_on": False}
    width, inches = max(1, *map(len, rows.values())), side / 90
    height = (inches + 0.2) * len(rows)
    figure, axes = new(len(rows), width, (1.2 + inches * width, height), squeeze=False, subplot_kw=bare)

    for row, (name, images) in zip(axes, rows.items(), strict=True):
        row[0].set_ylabel(str(name)[:60], rotation=0, ha="right", va="center")

        for place, (axis, image) in enumerate(zip(row, images, strict=False)):
            axis.imshow(ImageOps.pad(read_image(image, 2 * side).convert("RGB"), (side, side), color="white"))
            if captions:
                axis.set_xlabel(captions[name][place], size="small", labelpad=3)
            if wrong is not None and wrong[name][place]:
                axis.set_frame_on(True)
                axis.spines[:].set(visible=True, color=RED, linewidth=4)
                axis.text(2, 4, "×", color="white", va="top", weight="bold", bbox={"color": RED, "pad": 1.5})
    return figure


def versus(x: pd.Series, y: pd.Series, x_label: str, y_label: str, named: int = 4) -> Figure:
    """A point per label, with the diagonal where two methods tie. The largest gaps each way are named.

    Parameters
    ----------
    x, y : Series
        Each method's score for each label, in percent.
    x_label, y_label : str
        The axes' titles.
    named : int, default 4
        How many labels to name on each side.
    """
    figure, axis = new(size=(5.5, 5))
    points = pd.DataFrame({"x": x, "y": y}, index=(y - x).dropna().sort_values().index)
    axis.scatter("x", "y", data=points, s=18)
    axis.axline((0, 0), slope=1, color="black", linewidth=0.8)
    # The names stand in the two empty corners, in the order of their points.
    for some, left, end, heights in [
        (points.tail(named), 2, 1, count(70, 6)),
        (points.head(named), 68, 0, count(2, 6)),
    ]:
        line = {"arrowstyle": "-", "linewidth": 0.4, "color": GREY, "relpos": (end, 0.5)}
        for name, *point in some.sort_values("y").itertuples():
            axis.annotate(name, point, (left, next(heights)), size=9, arrowprops=line)
    axis.set(xlabel=x_label, ylabel=y_label, xlim=(0, 103), ylim=(0, 103))
    return figure


def few_shot_curves(results: pd.DataFrame, title: str) -> Figure:
    """mAP against the number of positives, with a band from the worst repeat to the best.

    Parameters
    ----------
    results : DataFrame
        Rows whose `condition` is such as "0 positives", "4 positives" or "all positives", in that order.
    title : str
        The figure's title.
    """
    import seaborn

    figure, axis = new(size=(6, 4))
    shots = results["condition"].str.removesuffix(" positives")
    best_to_worst = ("pi", 100)
    seaborn.lineplot(
        results,
        x=shots,
        y="value",
        hue="method",
        palette=_colours(results),
        marker="o",
        errorbar=best_to_worst,
        ax=axis,
    )
    axis.set(xlabel="positive examples", ylabel="mAP (%)", title=title)
    return figure


def _colours(results: pd.DataFrame) -> dict[str, str]:
    return {method: colour(method) for method in results["method"]}


def per_class(results: pd.DataFrame, metrics: Sequence[str] = ("precision", "recall", "AP")) -> Figure:
    """A panel per metric and a mark per class and method, with the classes in the first method's order.

    Parameters
    ----------
    results : DataFrame
        The rows of single classes, for up to four methods.
    metrics : list of str
        Which of their metrics to show.
    """
    import seaborn

    by_metric = results.groupby("metric")
    order = by_metric.get_group(metrics[0]).groupby("item")["value"].first().sort_values().index
    figure, axes = panels(len(metrics), 1.2 + 0.16 * len(order), sharey=True)
    for axis, metric in zip(axes, metrics, strict=True):
        seaborn.pointplot(
            by_metric.get_group(metric), x="value", y="item", order=order, hue="method",
            palette=_colours(results), markers=["o", "^", "s", "D"], markersize=4, linestyle="", errorbar=None, ax=axis,
        )  # fmt: skip
        axis.set(xlabel=f"{metric} (%)", ylabel=None)
        axis.grid(axis="y", color="#EEEEEE")
        axis.get_legend().remove()
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def precision_recall(results: pd.DataFrame) -> Figure:
    """A panel per method, with a thin curve per class and their mean.

    Parameters
    ----------
    results : DataFrame
        Rows from `RecognitionProtocol.precision_recall`.
    """
    methods = results.groupby("method", sort=False)
    figure, axes = panels(len(methods), 3.5, sharey=True)
    for axis, (method, rows) in zip(axes, methods, strict=True):
        curves = rows.pivot_table("value", "condition", "item")
        recall = 100 * curves.index.astype(float)
        axis.plot(recall, curves, color=colour(method), alpha=0.35, linewidth=0.8)
        axis.plot(recall, curves.mean(axis=1), color="black", linewidth=2, label="mean over classes")
        axis.set(title=method, xlabel="recall (%)", ylabel="precision (%)")
    figure.legend(handles=axis.lines[-1:], loc="outside lower center")
    return figure
