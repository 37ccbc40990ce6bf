"""One style for every figure. Functions take tables and return a figure, for `Report.show`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Patch
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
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
MOST_NAMED_CLASSES = 60

matplotlib.rcParams.update({
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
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
    figure = _AnyScriptFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def bars(table: pd.DataFrame, measure: str) -> Figure:
    """A panel per column and a bar per method. A column whose name says "quoted" is hatched.

    Parameters
    ----------
    table : DataFrame
        Numbers, such as `means` gives, with a row per method.
    measure : str
        What the bars measure.
    """
    figure, axes = new(
        1, table.shape[1], (2.6 + 2.1 * table.shape[1], 1.2 + 0.3 * len(table)), sharex=True, sharey=True, squeeze=False
    )
    for axis, column in zip(axes[0], table, strict=True):
        colours = [colour(str(name)) for name in table.index]
        hatch = "///" if "quoted" in str(column) else None
        drawn = axis.barh(range(len(table)), table[column].fillna(0), color=colours, hatch=hatch, edgecolor="white")
        axis.bar_label(drawn, ["" if np.isnan(value) else f"{value:.1f}" for value in table[column]], padding=2)
        axis.set(title=column, xlabel=measure, xlim=(0, 1.25 * table.max(axis=None)))
    axes[0, 0].set_yticks(range(len(table)), list(map(str, table.index)))
    axes[0, 0].set_ylim(len(table) - 0.4, -0.6)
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
    height = 3.4 if 8 < results["item"].nunique() <= MOST_NAMED_CLASSES else 1.9  # upright names need room
    figure, axes = new(len(metrics), 1, (9, 0.8 + height * len(metrics)), squeeze=False)
    for axis, metric in zip(axes[:, 0], metrics, strict=True):
        table = results[results["metric"] == metric].pivot_table("value", "item", "method", sort=False)
        table = table.sort_values(table.columns[0])
        axis.vlines(range(1, len(table) + 1), table.min(axis=1), table.max(axis=1), color="#DDDDDD", zorder=0)
        for method, marker in zip(table, "o^sD", strict=False):
            axis.plot(range(1, len(table) + 1), table[method], marker, color=colour(method), label=method, markersize=5)
        axis.set(ylabel=f"{metric} (%)", xlabel=f"unseen classes, ordered by {table.columns[0]}'s value")
        axis.locator_params("x", integer=True)
        if len(table) <= MOST_NAMED_CLASSES:
            names = [str(name).split(".")[-1].replace("_", " ") for name in table.index]  # CUB's start with a number
            axis.set_xticks(range(1, len(table) + 1), names, rotation=90 if len(table) > 8 else 0, size="small")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def precision_recall(results: pd.DataFrame) -> Figure:
    """A panel per method, with a thin curve per class and their mean.

    Parameters
    ----------
    results : DataFrame
        Rows from `RecognitionProtocol.precision_recall`.
    """
    methods = results["method"].unique()
    figure, axes = new(1, len(methods), (4.2 * len(methods), 3.5), sharey=True, squeeze=False)
    for axis, method in zip(axes[0], methods, strict=True):
        curves = results[results["method"] == method].pivot_table("value", "condition", "item")
        recall = 100 * curves.index.astype(float)
        axis.plot(recall, curves, color=colour(method), alpha=0.35, linewidth=0.8)
        axis.plot(recall, curves.mean(axis=1), color="black", linewidth=2, label="mean over classes")
        axis.set(title=method, xlabel="recall (%)", ylabel="precision (%)")
    axes[0, 0].legend()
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
    figure, axis = new(size=(7.5, 5.5))
    for name, place in places.iterrows():
        size = 2 * place["x spread"], 2 * place["y spread"]
        axis.add_patch(Ellipse((place["x"], place["y"]), *size, color=BLUE if gain[name] >= 0 else ORANGE, alpha=0.5))
    for name in {*gain.nlargest(named).index, *gain.nsmallest(named).index}:
        axis.annotate(f"{name.split('.')[-1]} ({gain[name]:+.0f})", places.loc[name, ["x", "y"]], size=8, ha="center")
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
    for index, name in enumerate(np.unique(classes)):
        marker = "o^sDv<>P"[(index + index // len(PALETTE)) % 8]
        axis.scatter(
            *points[classes == name].T, s=12, color=PALETTE[index % len(PALETTE)], marker=marker, label=str(name)
        )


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


class _AnyScriptFigure(Figure):
    """A figure that takes the letters which its own font lacks from the machine's other fonts."""

    def draw(self, renderer: Any) -> None:
        for axis in self.axes:  # ticks are given their text on demand
            axis.get_xticklabels(), axis.get_yticklabels()

        texts = self.findobj(Text)
        lacking = {ord(letter) for text in texts for letter in text.get_text() if not letter.isspace()}
        lacking -= _letters(font_manager.findfont(font_manager.FontProperties()))

        families = list(matplotlib.rcParams["font.family"])
        for family, path in _installed_fonts() if lacking else ():
            if found := lacking & _letters(path):
                families.append(family)
                lacking -= found
            if not lacking:
                break

        for text in (text for text in texts if not text.get_text().isascii()):
            text.set_fontfamily(families)
        super().draw(renderer)


@cache
def _installed_fonts() -> list[tuple[str, str]]:
    """The family and the file of each upright font, those without serifs first."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:  # new since its cache
        with suppress(OSError, RuntimeError):  # such as coloured emoji, which Matplotlib cannot draw
            manager.addfont(path)

    upright = (font for font in manager.ttflist if font.style == "normal" and font.weight == 400)
    fonts = {(font.name, font.fname) for font in upright if "Last Resort" not in font.name}  # which draws the boxes
    return sorted(fonts, key=lambda font: ("Sans" not in font[0], font))


@cache
def _letters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())
