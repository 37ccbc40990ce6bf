"""One style for every figure. Functions take tables and return a figure, for `Report.show`."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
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
    """The colour that this method has in every figure."""
    return next((value for part, value in COLOUR_OF.items() if part in method), GREY)


def new(rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 4), **shared: Any) -> tuple[Figure, Any]:
    """A figure and its axes."""
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def bars(table: pd.DataFrame, measure: str) -> Figure:
    """A panel per column and a bar per method. A column whose name says "quoted" is hatched."""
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
    """The largest weights as bars, for and against."""
    values = values.loc[values.abs().nlargest(most).index].sort_values()
    figure, axis = new(size=(6, 1.1 + 0.27 * len(values)))
    axis.barh(list(map(str, values.index)), values, color=np.where(values > 0, BLUE, ORANGE))
    axis.axvline(0, color="black", linewidth=0.8)
    axis.set(xlabel=measure, title=title)
    return figure


def heatmap(table: pd.DataFrame, measure: str, most: int = 40) -> Figure:
    """A square table of similarities, cut to its strongest labels and ordered so that like ones are adjacent."""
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


def gallery(rows: Mapping[Any, Sequence], wrong: Mapping[Any, Sequence[bool]] | None = None) -> Figure:
    """A row of images for each name. Those marked `wrong` get a frame and a cross."""
    width = max(map(len, rows.values()))
    figure, axes = new(len(rows), width, (1.2 + 1.05 * width, 1.1 * len(rows)), squeeze=False)
    for row, (name, images) in zip(axes, rows.items(), strict=True):
        for place, axis in enumerate(row):
            mistake = wrong is not None and place < len(images) and bool(wrong[name][place])
            if place < len(images):
                axis.imshow(ImageOps.pad(read_image(images[place], 160).convert("RGB"), (96, 96), color="white"))
            axis.set(xticks=[], yticks=[])
            axis.spines[:].set(visible=mistake, color=RED, linewidth=4)
            if mistake:
                axis.text(2, 4, "×", color="white", va="top", weight="bold", bbox={"color": RED, "pad": 1.5})
        row[0].set_ylabel(str(name)[:40], rotation=0, ha="right", va="center")
    return figure


def versus(x: pd.Series, y: pd.Series, x_label: str, y_label: str, named: int = 4) -> Figure:
    """A point per label, with the diagonal where two methods tie. The largest gaps each way are named."""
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
    """mAP against the number of positives, with a band from the worst repeat to the best."""
    figure, axis = new()
    shots = pd.to_numeric(results["condition"].str.split().str[0], errors="coerce")
    ticks = sorted(shots[shots > 0].unique())
    everything = 3 * ticks[-1]
    for method, rows in results.groupby("method", sort=False):
        by_shots = rows["value"].groupby(shots.fillna(everything)).agg(["mean", "min", "max"])
        if 0 in by_shots.index:
            axis.axhline(by_shots.loc[0, "mean"], color=colour(method), linestyle=":", label=f"{method}, no examples")
        by_shots = by_shots.drop(index=0, errors="ignore")
        axis.plot(by_shots["mean"], marker="o", color=colour(method), label=method)
        axis.fill_between(
            by_shots.index, by_shots["min"], by_shots["max"], color=colour(method), alpha=0.2, linewidth=0
        )
    axis.set(xscale="log", xlabel="positive examples (log scale)", ylabel="mAP (%)", title=title)
    names = {tick: f"{tick:.0f}" for tick in ticks} | ({everything: "all"} if shots.isna().any() else {})
    axis.set_xticks(list(names), list(names.values()))
    axis.minorticks_off()
    axis.legend()
    return figure


def per_class(results: pd.DataFrame, metrics: Sequence[str] = ("precision", "recall", "AP")) -> Figure:
    """A panel per metric and a mark per class and method, with the classes in the first method's order."""
    figure, axes = new(len(metrics), 1, (9, 0.8 + 1.9 * len(metrics)), squeeze=False)
    for axis, metric in zip(axes[:, 0], metrics, strict=True):
        table = results[results["metric"] == metric].pivot_table("value", "item", "method", sort=False)
        table = table.sort_values(table.columns[0])
        axis.vlines(range(1, len(table) + 1), table.min(axis=1), table.max(axis=1), color="#DDDDDD", zorder=0)
        for method, marker in zip(table, "o^sD", strict=False):
            axis.plot(range(1, len(table) + 1), table[method], marker, color=colour(method), label=method, markersize=5)
        axis.set(ylabel=f"{metric} (%)", xlabel=f"unseen classes, ordered by {table.columns[0]}'s value")
        axis.locator_params("x", integer=True)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def precision_recall(results: pd.DataFrame) -> Figure:
    """A panel per method, with a thin curve per class and their mean."""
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
    """Each class's middle half on a t-SNE map, coloured by whether a method gains on it."""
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
    """Points whose colour and marker show their class."""
    for index, name in enumerate(np.unique(classes)):
        marker = "o^sDv<>P"[(index + index // len(PALETTE)) % 8]
        axis.scatter(
            *points[classes == name].T, s=12, color=PALETTE[index % len(PALETTE)], marker=marker, label=str(name)
        )


def reliability(results: pd.DataFrame, title: str) -> Figure:
    """How often a model is right, against how sure it was."""
    figure, axis = new(size=(5, 4.6))
    axis.plot([0, 100], [0, 100], color="black", linewidth=0.8, label="perfect calibration")
    for method, rows in results.groupby("method", sort=False):
        tenths = rows.pivot_table("value", "item", "metric").sort_values("confidence")
        axis.plot(tenths["confidence"], tenths["correct"], marker="o", color=colour(method), label=method)
    axis.set(xlabel="confidence (%), in ten equal groups of images", ylabel="accuracy (%)", title=title)
    axis.legend(fontsize="small")
    return figure
