"""A researcher's own vectors on a built-in benchmark."""

import numpy as np
import pandas as pd
import pytest

from zslcore import ESZSL, ZeroShotTagger, evaluate, load, pick
from zslcore.datasets.catalogue import read


def test_vectors_are_matched_by_id_and_names_by_name():
    plain = read("scenes", "tagging")
    X = plain.labels.set_axis(plain.ids).astype(float)  # perfect features, in which a name is one axis
    text = pd.DataFrame(np.eye(X.shape[1]), X.columns)
    data = load("scenes", features=X[::-1], text=text[::-1])
    assert np.array_equal(data.X, X) and data.text.equals(text) and data.features == "given"
    assert pick(evaluate({"ours": ZeroShotTagger()}, data, "ZS50", names_only=True), metric="mAP")["value"].item() > 99


def test_own_vectors_stay_when_the_split_changes():
    plain = read("scenes", "recognition")
    data = load("scenes", "recognition", plain.attributes.loc[plain.y].to_numpy())
    results = pick(evaluate({"ESZSL": ESZSL()}, data, "random", [1]), metric="accuracy over classes")
    assert results["features"].item() == "given" and results["value"].item() > 80


def test_what_does_not_fit_is_refused_by_its_cause(tmp_path):
    plain = read("scenes", "tagging")
    X = pd.DataFrame(np.ones((len(plain.ids), 3)), plain.ids)
    cases = {
        f"features has no row for '{plain.ids[0]}'": {"features": X[1:]},
        "but there are labels for": {"features": X[1:].to_numpy()},
        "text has no row for": {"features": X, "text": X[:2]},
        "3 columns": {"features": X, "text": X.iloc[:, 1:]},
    }
    for message, given in cases.items():
        with pytest.raises(ValueError, match=message):
            load("scenes", **given)

    np.savez(tmp_path / "ready.npz", X=X[:20], Y=np.eye(20, 2), label_names=["sea", "sky"])
    with pytest.raises(ValueError, match="no images.*cannot give 'siglip'"):
        load(tmp_path / "ready.npz", features="siglip")
