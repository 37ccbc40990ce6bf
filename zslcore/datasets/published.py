"""The real data sets behind the recorded results, each under its protocol (docs/protocols.md)."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from zslcore.datasets.arrays import read_mulan
from zslcore.datasets.dataset import RecognitionData, TaggingData, indicator_table, random_half, training_rows
from zslcore.datasets.downloads import fetch_files, fetch_miniplaces
from zslcore.datasets.new_labels import read_captions

LABEL_IMAGES = 50  # rarer labels are dropped
SCENE_IMAGES = 20


def _miniplaces() -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Every annotated image with its scene and its objects."""
    folder = fetch_miniplaces()
    scene_names = (folder / "categories.txt").read_text("utf-8").split()[::2]
    object_names = (folder / "object_categories.txt").read_text("utf-8").split()[::2]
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
    return TaggingData(name="miniplaces", images=list(images), labels=common, train=random_half(len(images), seed))


def miniplaces_scenes(seed: int, split: str) -> RecognitionData:
    """The 33 common scenes. A third of each one's images gives its attributes and is then set aside."""
    images, scenes, labels = _miniplaces()
    by_scene = pd.Series(scenes).sample(frac=1, random_state=0)
    size = by_scene.groupby(by_scene).transform("size").sort_index()
    describing = by_scene.groupby(by_scene).cumcount().sort_index() < size // 3
    common = size >= SCENE_IMAGES
    attributes = labels[common & describing].groupby(scenes[common & describing]).mean()
    kept = (common & ~describing).to_numpy()
    return RecognitionData(
        name="miniplaces", images=list(images[kept]), y=scenes[kept], attributes=attributes,
        train=training_rows(scenes[kept], split, seed), split=split,
    )  # fmt: skip


def sun09(seed: int) -> TaggingData:
    """H-SUN's labels and split, with a detector's score per label in place of pixels."""
    folder = fetch_files("sun09")
    names = (folder / "SUN09names.txt").read_text("utf-8").strip().rstrip(",").split(",")

    def table(kind: str) -> list[np.ndarray]:
        return [np.loadtxt(folder / f"SUN09{part}_{kind}.csv", delimiter=",") for part in ("train", "test")]

    scores = table("detect_maxprob")
    # The scores are probabilities, mostly near zero, so they get the square root that COSTA gives its features.
    X, labels = np.sqrt(np.vstack(scores)), pd.DataFrame(np.vstack(table("presence")).astype(np.int8), columns=names)
    train = np.arange(len(X)) < len(scores[0])
    return TaggingData(name="sun09", X=X, features="detectors", labels=labels, train=train, detectors=True)


def corel5k(seed: int) -> TaggingData:
    """Corel-5k's own split, with the 74 tags that are common in its training part."""
    folder = fetch_files("corel5k")
    parts = [read_mulan(folder / f"Corel5k-{p}-sparse.arff", folder / "Corel5k.xml") for p in ("train", "test")]
    X, labels = np.vstack([p[0] for p in parts]), pd.concat([p[1] for p in parts], ignore_index=True)
    train = np.arange(len(X)) < len(parts[0][0])
    common = labels.loc[:, labels[train].sum() >= LABEL_IMAGES]
    return TaggingData(name="corel5k", X=X, features="blobs", labels=common, train=train)


def cub_unseen(split: str) -> list[str]:
    """The 50 unseen birds of the `standard` or the `proposed` split."""
    return (fetch_files(f"cub/{split}_split") / "testclasses.txt").read_text("utf-8").split()


def cub(seed: int, split: str, word_vectors: bool = False) -> RecognitionData:
    """CUB-200-2011 as VGG fc7 vectors, described by 312 attributes or by word vectors."""
    folder = fetch_files("cub")
    classes = (folder / "CUB_200_2011/classes.txt").read_text("utf-8").split()[1::2]
    if word_vectors:
        attributes = pd.DataFrame(np.loadtxt(folder / "word2vec/Codes_Wiki_W2V_500_10.txt"), classes)
    else:
        names = (folder / "CUB_200_2011/attributes.txt").read_text("utf-8").split()[1::2]
        values = np.loadtxt(folder / "CUB_200_2011/attributes/class_attribute_labels_continuous.txt")
        attributes = pd.DataFrame(values, classes, names)
    per_class = [loadmat(folder / f"vgg/{name}.mat")["fc7"] for name in classes]
    y = np.repeat(np.array(classes, object), [len(rows) for rows in per_class])
    train = training_rows(y, split, seed, {name: cub_unseen(name) for name in ("standard", "proposed")})
    return RecognitionData(
        name="cub_word2vec" if word_vectors else "cub", X=np.vstack(per_class), features="vgg", y=y,
        attributes=attributes, train=train, split=split,
    )  # fmt: skip


def captions() -> list[str]:
    """COCO's and Flickr8k's captions, with each image's five joined into one text."""
    folder = fetch_files("captions")
    return read_captions(folder / "captions_val2017.json") + read_captions(folder / "Flickr8k.token.txt")
