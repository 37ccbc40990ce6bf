"""The papers' tables, from the recorded results. `claims.py` judges these very numbers."""

from collections.abc import Iterable

import pandas as pd

from zslcore.course.lineups import BASE_LEARNERS, COSTA_VARIANTS, TRANSDUCTIVE_RIVALS
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import TRANSDUCTIVE_MARK, means, pick, table

SUPERVISED = "Supervised SVM"
TAGGING_DATA = {"miniplaces": "MiniPlaces", "ucmerced": "UC Merced", "sun09": "SUN09", "corel5k": "Corel-5k"}
RECOGNITION_DATA = {
    "cub standard": "CUB",
    "cub proposed": "CUB proposed",
    "cub_photos standard": "CUB photos",
    "ucmerced random": "UC Merced",
    "miniplaces random": "MiniPlaces",
}
COLUMNS = list(RECOGNITION_DATA.values())

# Table 1 gives three methods by their authors.
METHOD_OF = {"Akata et al.": "SJE", "Kodirov et al.": "KodirovUDA", "Fu et al.": "MultiViewPropagation"}
NOT_MEASURED = ("Web hit counts", "Image hit counts", "Flickr hit counts")  # the counts of 2014 cannot be had


def quoted_rows(paper: str) -> pd.DataFrame:
    """One paper's own figures, under our names for its methods."""
    return pick(recorded("papers"), paper=paper).replace({"method": METHOD_OF})


def costa_rows() -> pd.DataFrame:
    """COSTA's recorded rows without those on deep features. A column `data` names the data set."""
    rows = recorded("costa").query("features != 'deep'")
    return _in_order(rows.assign(data=rows["dataset"].map(TAGGING_DATA)), "data", TAGGING_DATA.values())


def sp_zsr_rows() -> pd.DataFrame:
    """SP-ZSR's recorded rows. A column `data` names the data set, and is the same for all its random splits."""
    rows = recorded("sp_zsr")
    setting = rows["dataset"] + " " + rows["split"].str.split().str[0]
    rows = _in_order(rows.assign(data=setting.map(RECOGNITION_DATA)), "data", COLUMNS)

    adapted = [f"{base} + {how}" for how in ("LNP", "SP-ZSR (simplified)", "SP-ZSR") for base in BASE_LEARNERS]
    return _in_order(rows, "method", [*BASE_LEARNERS, *TRANSDUCTIVE_RIVALS, *adapted, SUPERVISED])


def _in_order(rows: pd.DataFrame, column: str, order: Iterable[str]) -> pd.DataFrame:
    """Values that `order` does not name come first."""
    return rows.sort_values(column, key=pd.Index(order).get_indexer, kind="stable")


def costa_map(condition: str = "ground truth") -> pd.DataFrame:
    """Measured mAP with one source of counts: a row for each data set and split, and a column for each method."""
    return _with_ceiling(pick(costa_rows(), metric="mAP"), condition)


def _with_ceiling(rows: pd.DataFrame, condition: str) -> pd.DataFrame:
    zero_shot = pick(rows, condition=condition, method=list(COSTA_VARIANTS))
    ceiling = pick(rows, method=SUPERVISED).groupby("data")["value"].mean().round(1).rename(SUPERVISED)
    return means(zero_shot, ["data", "split"], "method").join(ceiling, on="data")


def costa_table() -> pd.DataFrame:
    """The methods of COSTA's table that have both figures, with the quoted rows above the measured ones."""
    quoted = _with_ceiling(quoted_rows("COSTA").assign(data="H-SUN", condition=""), "")
    return pd.concat({"quoted": quoted, "measured": costa_map()[quoted.columns]})


def sp_zsr_means() -> pd.DataFrame:
    """Accuracy over images, over all trials and class splits: a row for each method, and a column for each data set."""
    return means(pick(sp_zsr_rows(), metric="accuracy over images"), "method", "data")[COLUMNS]


def table_1() -> pd.DataFrame:
    """Measured accuracy over images, ± over trials and class splits, for every method and data set."""
    return table(pick(sp_zsr_rows(), metric="accuracy over images"), "method", "data")[COLUMNS]


def table_1_on_cub() -> pd.DataFrame:
    """The rows of Table 1 that have a figure for CUB, quoted beside measured."""
    quoted = _as_printed(pick(quoted_rows("SP-ZSR"), table="Table 1", dataset="CUB")).set_index("method")["text"]
    measured = table_1()["CUB"].rename(lambda name: name.removesuffix(TRANSDUCTIVE_MARK))
    return pd.DataFrame({"quoted": quoted, "measured": measured[quoted.index]})


def table_1_elsewhere() -> pd.DataFrame:
    """The rest of Table 1 as the paper prints it, on the three data sets that have no measured figures."""
    rows = _as_printed(pick(quoted_rows("SP-ZSR"), table="Table 1", dataset=["aP&Y", "AwA", "SUN"]))
    printed = rows.pivot_table("text", "method", "dataset", "first", sort=False).fillna("–")
    return pd.concat({"quoted": printed}, axis=1)


def over_classes() -> pd.DataFrame:
    """The mean and the spread over the classes, to one decimal, for each data set, method and metric."""
    rows = pick(sp_zsr_rows(), None, metric=["precision", "recall", "AP"]).replace({"metric": {"AP": "retrieval mAP"}})
    cells = _in_order(rows, "data", COLUMNS).groupby(["data", "method", "metric"], sort=False)["value"]
    return cells.agg(value="mean", spread="std").round(1)


def tables_2_and_3() -> pd.DataFrame:
    """Precision, recall and retrieval mAP. Each class is averaged over the trials, and ± is over the classes."""
    metrics = ["precision", "recall", "retrieval mAP"]
    quoted = _as_printed(pick(quoted_rows("SP-ZSR"), dataset="CUB", metric=metrics)).assign(data="CUB")

    measured = _as_printed(over_classes().reset_index())

    both = pd.concat([quoted.assign(source="quoted"), measured.assign(source="measured")])
    return both.pivot_table("text", ["source", "data", "method"], "metric", "first", sort=False)[metrics]


def _as_printed(rows: pd.DataFrame) -> pd.DataFrame:
    spread = rows["spread"].map(" ± {:.1f}".format).where(rows["spread"].notna(), "")
    return rows.assign(text=rows["value"].map("{:.1f}".format) + spread)
