"""One style for every figure. Functions take tables and return a figure, for `Report.show`."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Patch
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
    figure, axes = panels(len(table.columns), 1 + 0.25 * len(table), sharey=True)
    names, places = table.index.map(str), range(len(table))
    for axis, (column, values) in zip(axes, table.items(), strict=True):
        hatch = "///" if "quoted" in str(column) else None
        drawn = axis.barh(places, values, color=names.map(colour), hatch=hatch, edgecolor="white")
        axis.bar_label(drawn, fmt="%.1f", padding=2)
        axis.set(title=column, xlabel=measure, xlim=(0, 1.25 * table.max(axis=None)), ylim=(len(table) - 0.4, -0.6))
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
    axis.barh(list(map(str, values.index)), values, color=np.where(values > 0, BLUE, ORANGE))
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
    import seaborn
    from scipy.cluster.hierarchy import leaves_list, linkage

    kept = table.sum().nlargest(most).index
    table = table.loc[kept, kept]
    order = kept[leaves_list(linkage(table + np.diag(table.max()), "ward", optimal_ordering=True))]
    figure, axis = new(size=(8, 6.8))
    seaborn.heatmap(
        table.loc[order, order],
        cmap="cividis",
        xticklabels=True,
        yticklabels=True,
        cbar_kws={"label": measure},
        ax=axis,
    )
    axis.set(xlabel="label", ylabel="label")
    axis.tick_params("x", rotation=90)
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
    width, inches = max(1, *map(len, rows.values())), 1.05 * side / 96
    height = (inches + (0.25 if captions else 0.05)) * len(rows)
    figure, axes = new(len(rows), width, (1.2 + inches * width, height), squeeze=False)

    for row, (name, images) in zip(axes, rows.items(), strict=True):
        for axis in row:
            axis.set(xticks=[], yticks=[], frame_on=False)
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
    gap = (y - x).dropna().sort_values()
    axis.scatter(x[gap.index], y[gap.index], s=18, color=np.where(gap > 0, BLUE, GREY))
    axis.axline((0, 0), slope=1, color="black", linewidth=0.8)
    # The names stand in the two empty corners, in the order of their points.
    line = {"arrowstyle": "-", "linewidth": 0.4, "color": GREY}
    for names, left, bottom in [(gap.index[-named:], 2, 70), (gap.index[:named], 68, 2)]:
        for place, name in enumerate(y[names].sort_values().index):
            axis.annotate(str(name), (x[name], y[name]), (left, bottom + 6 * place), size=9, arrowprops=line)
    axis.set(xlabel=x_label, ylabel=y_label, xlim=(0, 103), ylim=(0, 103))
    return figure


def few_shot_curves(results: pd.DataFrame, title: str) -> Figure:
    """mAP against the number of positives, with a band from the worst repeat to the best.

    Parameters
    ----------
    results : DataFrame
        Rows whose `condition` is such as "0 positives", "4 positives" or "all positives".
    title : str
        The figure's title.
    """
    shots = pd.to_numeric(results["condition"].str.split().str[0], errors="coerce")
    ticks = {number: f"{number:.0f}" for number in sorted(shots.dropna().unique())}
    everything = 3 * max(ticks)
    if shots.isna().any():
        ticks[everything] = "all"

    figure, axis = new()
    for method, rows in results.groupby("method", sort=False):
        curve = rows["value"].groupby(shots.fillna(everything)).agg(["mean", "min", "max"])
        axis.plot(curve["mean"], marker="o", color=colour(method), label=method)
        axis.fill_between(curve.index, curve["min"], curve["max"], color=colour(method), alpha=0.2, linewidth=0)

    axis.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)  # a step for each doubling, and one from 0 to 1
    axis.set(xlabel="positive examples", ylabel="mAP (%)", title=title, xlim=(-0.3, 1.3 * max(ticks)))
    axis.set_xticks(list(ticks), list(ticks.values()))
    axis.minorticks_off()
    axis.legend()
    return figure


def per_class(results: pd.DataFrame, metrics: Sequence[str] = ("precision", "recall", "AP")) -> Figure:
    """A panel per metric and a mark per class and method, with the classes in the first method's order.

    Parameters
    ----------
    results : DataFrame
        The rows of single classes, for up to four methods.
    metrics : list of str
        Which of their metrics to show.
    """
    methods = results["method"].unique()
    table = results.pivot_table("value", "item", ["metric", "method"]).sort_values((metrics[0], methods[0]))
    names, places = table.index.map(_class_name), range(len(table))

    figure, axes = panels(len(metrics), 1.2 + 0.16 * len(table), sharey=True)
    for axis, metric in zip(axes, metrics, strict=True):
        values = table[metric]
        axis.hlines(places, values.min(axis=1), values.max(axis=1), color="#DDDDDD", zorder=0)
        for method, marker in zip(methods, "o^sD", strict=False):
            axis.plot(values[method], places, marker, color=colour(method), label=method, markersize=5)
        axis.set(xlabel=f"{metric} (%)", yticks=places, yticklabels=names, ylim=(-1, len(table)))
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _class_name(name: object) -> str:
    """Without the number that CUB's names start with."""
    return re.sub(r"^\d{3}\.", "", str(name)).replace("_", " ")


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
    axis.legend()
    return figure


def class_ellipses(places: pd.DataFrame, gain: pd.Series, title: str, named: int = 3) -> Figure:
    """Each class's middle half on a t-SNE map, coloured by whether a method gains on it.

    Parameters
    ----------
    places : DataFrame
        A row per class, with the columns "x", "y", "x spread" and "y spread", from 0 to 100.
    gain : Series
        Each class's change in recall, in points.
    title : str
        The figure's title.
    named : int, default 3
        How many of the largest gains, and of the largest losses, to name.
    """
    figure, axis = new(size=(6.5, 5.5))
    for name, x, y, x_spread, y_spread in places[["x", "y", "x spread", "y spread"]].itertuples():
        axis.add_patch(
            Ellipse((x, y), 2 * x_spread, 2 * y_spread, color=BLUE if gain[name] >= 0 else ORANGE, alpha=0.5)
        )
    for name in {*gain.nlargest(named).index, *gain.nsmallest(named).index}:
        axis.annotate(f"{_class_name(name)} ({gain[name]:+.0f})", places.loc[name, ["x", "y"]], size=9, ha="center")
    axis.set(xlim=(-5, 105), ylim=(-5, 105), xlabel="t-SNE axis 1", ylabel="t-SNE axis 2", title=title)
    keys = [
        Patch(color=BLUE, alpha=0.5, label="recall rises or stays"),
        Patch(color=ORANGE, alpha=0.5, label="recall falls"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure


def scatter_classes(axis: Any, points: np.ndarray, classes: np.ndarray) -> None:
    """Points whose colour and marker show their class.

    Parameters
    ----------
    axis : matplotlib Axes
        Where to draw.
    points : array of shape (n, 2)
        The places.
    classes : array of shape (n,)
        Each point's class.
    """
    for name, tint, marker in zip(np.unique(classes), cycle(PALETTE), cycle("o^sDv<P")):  # 56 different pairs
        axis.scatter(*points[classes == name].T, s=12, color=tint, marker=marker, label=str(name))


def reliability(results: pd.DataFrame, title: str) -> Figure:
    """How often a model is right, against how sure it was.

    Parameters
    ----------
    results : DataFrame
        Rows from `RecognitionProtocol.reliability`.
    title : str
        The figure's title.
    """
    figure, axis = new(size=(5, 4.6))
    axis.plot([0, 100], [0, 100], color="black", linewidth=0.8, label="perfect calibration")
    for method, rows in results.groupby("method", sort=False):
        tenths = rows.pivot_table("value", "item", "metric").sort_values("confidence")
        axis.plot(tenths["confidence"], tenths["correct"], marker="o", color=colour(method), label=method)
    axis.set(xlabel="confidence (%), in ten equal groups of images", ylabel="accuracy (%)", title=title)
    axis.legend(fontsize="small")
    return figure
