"""The real data sets behind the recorded results, each under its protocol (docs/protocols.md)."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat

from zslcore.datasets.downloads import fetch
from zslcore.readers.arrays import read_mulan
from zslcore.readers.dataset import (
    RecognitionData,
    TaggingData,
    indicator_table,
    place_in_class,
    random_half,
    training_rows,
)
from zslcore.readers.new_labels import read_captions

LABEL_IMAGES = 50  # rarer labels are dropped
SCENE_IMAGES = 20
# UC Merced's folders run words together, which an image-text model would misread.
UCMERCED_SCENES = {
    name.replace(" ", ""): name
    for name in (
        "baseball diamond", "dense residential", "golf course", "medium residential", "mobile home park",
        "parking lot", "sparse residential", "storage tanks", "tennis court",
    )
}  # fmt: skip
VOC_NAMES = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor"}


def _miniplaces() -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Every annotated image with its scene and its objects."""
    folder = fetch("miniplaces")
    scene_names = _words(folder / "categories.txt")[::2]
    object_names = _words(folder / "object_categories.txt")[::2]
    images, scenes, objects = [], [], []
    for file in sorted(folder.glob("objects/**/*.xml"), key=Path.as_posix):
        # The files have no root element. The first <class> is the scene and the others are objects.
        scene, *found = map(int, re.findall(r"<class>(\d+)</class>", file.read_text("utf-8")))
        images.append(folder / "images" / file.relative_to(folder / "objects").with_suffix(".jpg"))
        scenes.append(scene_names[scene].split("/", 2)[2])
        objects.append({object_names[i] for i in found})
    return np.array(images), np.array(scenes, object), indicator_table(objects)


def miniplaces_objects(seed: int) -> TaggingData:
    """The 119 common object labels, in seeded halves."""
    images, _, labels = _miniplaces()
    common = labels.loc[:, labels.sum() >= LABEL_IMAGES]
    return _in_halves("miniplaces", images, common, seed)


def _in_halves(name: str, images: Any, labels: pd.DataFrame, seed: int) -> TaggingData:
    labels = labels.reset_index(drop=True)
    return TaggingData(name=name, images=list(images), labels=labels, train=random_half(len(images), seed))


def miniplaces_scenes(seed: int, split: str) -> RecognitionData:
    """The 33 common scenes. A third of each one's images gives its attributes and is then set aside."""
    return _scenes("miniplaces", *_miniplaces(), seed, split)


def _scenes(
    name: str, images: np.ndarray, scenes: np.ndarray, labels: pd.DataFrame, seed: int, split: str
) -> RecognitionData:
    _, codes, sizes = np.unique(scenes, return_inverse=True, return_counts=True)
    size = sizes[codes]
    common = size >= SCENE_IMAGES
    describing = common & (place_in_class(scenes, seed=0) < size // 3)
    attributes = labels[describing].groupby(scenes[describing]).mean()

    kept = common & ~describing
    y = scenes[kept]
    train = training_rows(y, split, seed)
    return RecognitionData(name=name, images=list(images[kept]), y=y, attributes=attributes, train=train, split=split)


def _ucmerced() -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Every photograph with its scene and its tags. The folders called train and test mean nothing here."""
    folder = fetch("ucmerced")
    tags = pd.read_csv(folder / "multilabels/LandUse_Multilabeled.txt", sep="\t", index_col=0).astype(np.int8)
    file_of = {file.stem: file for file in folder.glob("data/*/*/*.jpg")}
    images = np.array([file_of[name] for name in tags.index])
    scenes = np.array([UCMERCED_SCENES.get(image.parent.name, image.parent.name) for image in images], object)
    return images, scenes, tags


def ucmerced_tags(seed: int) -> TaggingData:
    """2,100 aerial photographs with 17 tags, in seeded halves."""
    images, _, labels = _ucmerced()
    return _in_halves("ucmerced", images, labels, seed)


def ucmerced_scenes(seed: int, split: str) -> RecognitionData:
    """The 21 scenes, described as MiniPlaces' are."""
    return _scenes("ucmerced", *_ucmerced(), seed, split)


def voc(seed: int) -> TaggingData:
    """The train half of Pascal VOC 2007 with its 20 objects, in seeded halves."""
    folder, columns = fetch("voc"), {}
    for file in sorted(folder.glob("ImageSets/Main/*_train.txt")):
        name = file.name.removesuffix("_train.txt")
        columns[VOC_NAMES.get(name, name)] = pd.read_csv(file, sep=r"\s+", header=None, dtype={0: str}).set_index(0)[1]
    # 0 marks an image whose only such object is "difficult". VOC leaves it out of that label's score.
    labels = pd.DataFrame(columns).replace({0: np.nan, -1: 0}).astype(np.float32)
    images = [folder / f"JPEGImages/{name}.jpg" for name in labels.index]
    return _in_halves("voc", images, labels, seed)


def sun09(seed: int) -> TaggingData:
    """H-SUN's labels and split, with a detector's score per label in place of pixels."""
    folder = fetch("sun09")
    names = (folder / "SUN09names.txt").read_text("utf-8").strip().rstrip(",").split(",")

    def table(kind: str) -> list[np.ndarray]:
        return [np.loadtxt(folder / f"SUN09{part}_{kind}.csv", delimiter=",") for part in ("train", "test")]

    scores, train = _joined(table("detect_maxprob"))
    labels = pd.DataFrame(np.vstack(table("presence")), columns=names, dtype=np.int8)
    # The scores are probabilities, mostly near zero, so they get the square root that COSTA gives its features.
    return TaggingData(
        name="sun09", X=np.sqrt(scores), features="detectors", labels=labels, train=train, detectors=True
    )


def _joined(halves: Any) -> tuple[np.ndarray, np.ndarray]:
    """The training rows above the test rows, and a mark on the former."""
    return np.vstack(halves), np.repeat([True, False], [len(half) for half in halves])


def corel5k(seed: int) -> TaggingData:
    """Corel-5k's own split, with the 74 tags that are common in its training part."""
    folder = fetch("corel5k")
    parts = [read_mulan(folder / f"Corel5k-{p}-sparse.arff", folder / "Corel5k.xml") for p in ("train", "test")]
    features, tags = zip(*parts, strict=True)
    (X, train), labels = _joined(features), pd.concat(tags, ignore_index=True)
    common = labels.loc[:, labels[train].sum() >= LABEL_IMAGES]
    return TaggingData(name="corel5k", X=X, features="blobs", labels=common, train=train)


def _words(file: Path) -> list[str]:
    return file.read_text("utf-8").split()


def cub_unseen(split: str) -> list[str]:
    """The 50 unseen birds of the `standard` or the `proposed` split."""
    return _words(fetch(f"cub/{split}_split") / "testclasses.txt")


def _cub_training_rows(y: np.ndarray, split: str, seed: int) -> np.ndarray:
    return training_rows(y, split, seed, {name: cub_unseen(name) for name in ("standard", "proposed")})


def _cub_attributes() -> pd.DataFrame:
    folder = fetch("cub/CUB_200_2011")
    classes, names = (_words(folder / file)[1::2] for file in ("classes.txt", "attributes.txt"))
    return pd.DataFrame(np.loadtxt(folder / "attributes/class_attribute_labels_continuous.txt"), classes, names)


def cub_photos(seed: int, split: str) -> RecognitionData:
    """The 6,033 photographs of CUB-200's 2010 edition, with CUB's attributes and splits."""
    images = sorted(fetch("cub_photos").glob("images/*/*.jpg"), key=Path.as_posix)
    y = np.array([image.parent.name for image in images], object)
    train = _cub_training_rows(y, split, seed)
    return RecognitionData(
        name="cub_photos", images=images, y=y, attributes=_cub_attributes(), train=train, split=split
    )


def cub(seed: int, split: str, word_vectors: bool = False) -> RecognitionData:
    """CUB-200-2011 as VGG fc7 vectors, described by 312 attributes or by word vectors."""
    folder, attributes = fetch("cub"), _cub_attributes()
    classes = attributes.index.tolist()
    if word_vectors:
        attributes = pd.DataFrame(np.loadtxt(folder / "word2vec/Codes_Wiki_W2V_500_10.txt"), classes)
    per_class = [loadmat(folder / f"vgg/{name}.mat")["fc7"] for name in classes]
    y = np.repeat(np.array(classes, object), [len(rows) for rows in per_class])
    train = _cub_training_rows(y, split, seed)
    # The ids let a user give vectors for CUB's own files. Within a class, the VGG rows are in an order of their own.
    ids = _words(folder / "CUB_200_2011/images.txt")[1::2]
    return RecognitionData(
        name="cub_word2vec" if word_vectors else "cub", X=np.vstack(per_class), features="vgg", y=y, ids=ids,
        attributes=attributes, train=train, split=split,
    )  # fmt: skip


def captions() -> list[str]:
    """COCO's and Flickr8k's captions, with each image's five joined into one text."""
    folder = fetch("captions")
    return read_captions(folder / "captions_val2017.json") + read_captions(folder / "Flickr8k.token.txt")
