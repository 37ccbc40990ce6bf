"""The papers' benchmarks, on files written in their documented layouts and on the genuine pieces."""

import shutil

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from zslcore.datasets.benchmarks import STANDARD_UNSEEN, XLSA17
from zslcore.datasets.catalogue import read


def test_xlsa17_counts_from_one(cache):
    folder = cache / "xlsa17/xlsa17/data/AWA2"
    folder.mkdir(parents=True)
    names = np.array(["otter", "cow", *STANDARD_UNSEEN["AWA2"].split()], object)
    savemat(
        folder / "res101.mat",
        {"features": np.arange(72.0).reshape(3, 24), "labels": np.tile(np.arange(1, 13, dtype="u1"), 2)[:, None]},
    )
    savemat(
        folder / "att_splits.mat",
        {"att": np.eye(5, 12), "allclasses_names": names[:, None], "trainval_loc": [[1], [3], [15]]},
    )
    standard, proposed = (read("awa2", "recognition", split=split) for split in ("standard", "proposed"))
    assert set(standard.y[standard.train]) == {"otter", "cow"} and standard.X[1].tolist() == [1, 25, 49]
    assert np.flatnonzero(proposed.train).tolist() == [0, 2, 14] and proposed.unseen.sum() == 20
    assert standard.attributes.loc["cow"].tolist() == [0, 1, 0, 0, 0]


@pytest.mark.real_data
@pytest.mark.parametrize("edition", ["2017", "2019"])
@pytest.mark.parametrize(("name", "unseen"), [("awa2", 10), ("apy", 12), ("sun", 10), ("cub_resnet", 50)])
def test_xlsa17_with_the_genuine_splits(real, request, name, unseen, edition):
    genuine, birds = (
        real("formats") / "xlsa17" / XLSA17[name] / edition / "att_splits.mat",
        real("cub") / "standard_split",
    )
    cache = request.getfixturevalue("cache")
    shutil.copytree(birds, cache / "cub/standard_split")
    (folder := cache / "xlsa17/data" / XLSA17[name]).mkdir(parents=True)
    shutil.copy(genuine, folder)
    splits = loadmat(genuine)
    n, n_classes = (
        sum(splits[f"{part}_loc"].size for part in ("trainval", "test_seen", "test_unseen")),
        splits["att"].shape[1],
    )
    savemat(folder / "res101.mat", {"features": np.ones((2, n)), "labels": np.arange(n)[:, None] % n_classes + 1})
    standard = read(name, "recognition")
    assert len(set(standard.y[standard.unseen])) == unseen
    assert read(name, "recognition", split="proposed").train.sum() == splits["trainval_loc"].size


def test_cub_att_reads_three_fields(cache):
    (folder := cache / "cub_att/CUB_200_2011/attributes").mkdir(parents=True)
    (cache / "cub_att/attributes.txt").write_text("1 red\n2 long\n")
    (folder.parent / "images.txt").write_text("1 a/x.jpg\n2 b/y.jpg\n")
    (folder.parent / "train_test_split.txt").write_text("1 0\n2 1\n")
    (folder / "image_attribute_labels.txt").write_text("1 1 0 3 2.7\n1 2 1 3 2.7\n2 1 1 4 0  1.5\n2 2 0 1 3.0\n")
    data = read("cub_att", "tagging")
    assert data.labels.to_dict("list") == {"red": [0, 1], "long": [1, 0]} and data.train.tolist() == [False, True]
    assert data.images[1] == folder.parent / "images/b/y.jpg"


def test_hsun_with_one_object_or_none(cache):
    def entry(file, *names):
        return {"annotation": {"filename": file, "object": np.array([(n,) for n in names], [("name", object)])}}

    (folder := cache / "hsun/Images/static").mkdir(parents=True)
    (folder / "a.jpg").touch()
    savemat(cache / "hsun/sun09_objectCategories.mat", {"names": np.array(["sky", "car"], object)})
    truth = {"Dtraining": [entry("a.jpg", "sky", "ufo", "car"), entry("b.jpg", "car")], "Dtest": [entry("c.jpg")]}
    savemat(cache / "hsun/sun09_groundTruth.mat", truth)
    data = read("hsun", "tagging")
    assert data.labels.to_numpy().tolist() == [[1, 1], [0, 1], [0, 0]] and data.train.tolist() == [True, True, False]
    assert data.images[0] == folder / "a.jpg"


@pytest.mark.real_data
def test_the_proposed_split_holds_back_a_fifth_of_the_seen_images(real):
    real("cub")
    data = read("cub", "recognition", split="proposed")
    held_back = ~data.train & ~data.unseen
    assert data.unseen.sum() == 2967 and held_back.sum() == pytest.approx(1764, rel=0.04)  # Xian et al.'s counts
    assert set(data.y[held_back]) == set(data.y[data.train])
    assert [name.split("/")[0] for name in data.ids] == data.y.tolist()
