"""The papers' own benchmarks. These readers have met the documented layouts, not the full downloads."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from zslcore.datasets.downloads import fetch
from zslcore.datasets.published import cub_unseen
from zslcore.readers.dataset import RecognitionData, TaggingData, indicator_table, training_rows

XLSA17 = {"awa1": "AWA1", "awa2": "AWA2", "apy": "APY", "sun": "SUN", "cub_resnet": "CUB"}
AWA_UNSEEN = "chimpanzee giant+panda leopard persian+cat pig hippopotamus humpback+whale raccoon rat seal"
STANDARD_UNSEEN = {
    "AWA1": AWA_UNSEEN,
    "AWA2": AWA_UNSEEN,
    "APY": "donkey monkey goat wolf jetski zebra centaur mug statue building bag carriage",
    "SUN": "archive art_school chemical_plant flea_market_indoor inn_indoor lab_classroom lake_natural "
    "mineshaft outhouse_outdoor shoe_shop",  # the 707/10 split that SP-ZSR uses
}


def _find(folder: Path, pattern: str) -> Path:
    for path in sorted(folder.rglob(pattern)):
        return path
    raise FileNotFoundError(f"{pattern} is missing from {folder}.")


def xlsa17(name: str, seed: int, split: str) -> RecognitionData:
    """Xian et al.'s ResNet-101 features. Labels and row numbers in the files count from 1."""
    key = XLSA17[name]
    file = _find(fetch("xlsa17"), f"{key}/res101.mat")
    images = loadmat(file, variable_names=["features", "labels"], squeeze_me=True)
    splits = loadmat(_find(file.parent, "att_splits.mat"), squeeze_me=True)
    classes = splits["allclasses_names"]
    y = classes[images["labels"].astype(int) - 1]
    if split == "proposed":  # train_loc and val_loc are missing or wrong in some editions
        train = np.isin(np.arange(len(y)) + 1, splits["trainval_loc"])
    else:
        unseen = cub_unseen("standard") if key == "CUB" else STANDARD_UNSEEN[key].split()
        train = training_rows(y, split, seed, {"standard": unseen, "proposed": []})
    return RecognitionData(
        name=name, X=np.ascontiguousarray(images["features"].T, np.float32), features="resnet101", y=y,
        attributes=pd.DataFrame(splits["att"].T, classes), train=train, split=split,
    )  # fmt: skip


def cub_att(seed: int) -> TaggingData:
    """COSTA's CUB-Att: the birds' photographs, with each image's 312 attributes as its labels."""
    root = fetch("cub_att")
    folder = _find(root, "train_test_split.txt").parent

    def by_id(file: Path) -> pd.Series:
        return pd.read_csv(file, sep=" ", header=None, index_col=0)[1]

    files = by_id(folder / "images.txt")
    # Some lines have a stray sixth field, so read the first three alone.
    votes = np.loadtxt(folder / "attributes/image_attribute_labels.txt", usecols=(0, 1, 2), dtype=int)
    labels = pd.DataFrame(votes).pivot_table(index=0, columns=1, values=2).loc[files.index]
    labels = labels.rename(columns=by_id(_find(root, "attributes.txt"))).reset_index(drop=True)
    train = by_id(folder / "train_test_split.txt")[files.index].to_numpy() == 1
    return TaggingData(name="cub_att", images=[folder / "images" / f for f in files], labels=labels, train=train)


def hsun(seed: int) -> TaggingData:
    """H-SUN's photographs, labels and split."""
    folder = fetch("hsun")
    names = list(loadmat(_find(folder, "sun09_objectCategories.mat"), squeeze_me=True)["names"])
    truth = loadmat(_find(folder, "sun09_groundTruth.mat"), simplify_cells=True)
    notes = [entry["annotation"] for part in ("Dtraining", "Dtest") for entry in np.atleast_1d(truth[part])]
    files = {path.name: path for path in folder.rglob("*.jpg")}
    objects = [{thing["name"] for thing in np.atleast_1d(note.get("object", []))} for note in notes]
    return TaggingData(
        name="hsun",
        images=[files.get(note["filename"], folder / note["filename"]) for note in notes],
        labels=indicator_table([found & set(names) for found in objects], names),
        train=np.arange(len(notes)) < np.size(truth["Dtraining"]),
    )
