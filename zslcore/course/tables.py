"""The recorded rows behind the papers' tables, under the names and in the order that the tables use."""

from collections.abc import Iterable

import pandas as pd

from zslcore.course.lineups import BASE_LEARNERS, COSTA_VARIANTS, TRANSDUCTIVE_RIVALS
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import means, pick

SUPERVISED = "Supervised SVM"
TAGGING_DATA = {"miniplaces": "MiniPlaces", "ucmerced": "UC Merced", "sun09": "SUN09", "corel5k": "Corel-5k"}
RECOGNITION_DATA = {
    "cub standard": "CUB",
    "cub proposed": "CUB proposed",
    "cub_photos standard": "CUB photos",
    "ucmerced random": "UC Merced",
    "miniplaces random": "MiniPlaces",
}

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
    rows = _in_order(rows.assign(data=setting.map(RECOGNITION_DATA)), "data", RECOGNITION_DATA.values())

    adapted = [f"{base} + {how}" for how in ("LNP", "SP-ZSR (simplified)", "SP-ZSR") for base in BASE_LEARNERS]
    return _in_order(rows, "method", [*BASE_LEARNERS, *TRANSDUCTIVE_RIVALS, *adapted, SUPERVISED])


def _in_order(rows: pd.DataFrame, column: str, order: Iterable[str]) -> pd.DataFrame:
    """Values that `order` does not name come first."""
    return rows.sort_values(column, key=pd.Index(order).get_indexer, kind="stable")


def costa_map(condition: str = "ground truth") -> pd.DataFrame:
    """Measured mAP with one source of counts: a row for each data set and split, and a column for each method."""
    rows = pick(costa_rows(), metric="mAP")
    zero_shot = pick(rows, condition=condition, method=[*COSTA_VARIANTS])
    ceiling = means(pick(rows, method=SUPERVISED), "data", "method")
    return means(zero_shot, ["data", "split"], "method").join(ceiling, on="data")
