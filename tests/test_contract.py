"""What every estimator promises."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from zslcore import (
    BLZSL,
    COSTA,
    DAP,
    ESZSL,
    JLSE,
    SPZSR,
    SSE,
    Cooccurrence,
    NeighborhoodPropagation,
    ZeroShotClassifier,
    ZeroShotTagger,
)

RECOGNISERS = [
    BLZSL(),
    DAP(),
    ESZSL(),
    SSE(),
    JLSE(),
    SPZSR(ESZSL(), n_runs=4),
    NeighborhoodPropagation(ESZSL()),
    ZeroShotClassifier(),
]
TAGGERS = [COSTA(), ZeroShotTagger()]


def each(methods):
    return pytest.mark.parametrize("method", methods, ids=lambda method: type(method).__name__)


@each(RECOGNISERS)
def test_recognisers_match_by_name_and_ignore_units(recognition, method):
    number = {name: 100 + i for i, name in enumerate(recognition.attributes.index)}
    model = pickle.loads(pickle.dumps(clone(method).fit(recognition.X, recognition.y, recognition.attributes)))
    shuffled = 64 * recognition.attributes.rename(number).sample(frac=1, random_state=0)
    other = clone(method).fit(
        sparse.csr_array(recognition.X / 1024), [number[name] for name in recognition.y], shuffled
    )
    predicted = other.predict(recognition.X_test / 1024)
    assert predicted.dtype.kind == "i" and other.decision_function(recognition.X_test).shape == (200, 8)
    assert np.mean(predicted == [number[name] for name in model.predict(recognition.X_test)]) > 0.97


@each([BLZSL(), ZeroShotClassifier()])
def test_one_feature_in_large_units_does_not_drown_the_others(recognition, method):
    def accuracy(units):
        model = clone(method).fit(recognition.X * units, recognition.y, recognition.attributes)
        return model.score(recognition.X_test * units, recognition.truth)

    assert accuracy(np.append(1e6, np.ones(39))) == pytest.approx(accuracy(1), abs=0.05)


@each(TAGGERS)
def test_taggers_match_by_name_and_ignore_units(tagging, method):
    model = pickle.loads(pickle.dumps(clone(method).fit(tagging.X, tagging.Y, tagging.counts)))
    other = clone(method).fit(
        tagging.X * 1024, tagging.Y.iloc[:, ::-1], Cooccurrence.from_labels(tagging.table.iloc[:, ::-1])
    )
    scores = pd.DataFrame(other.decision_function(tagging.X_test * 1024), columns=other.classes_)
    np.testing.assert_allclose(scores[model.classes_], model.decision_function(tagging.X_test), atol=0.03)


@each(RECOGNISERS)
def test_recognisers_name_the_cause_of_bad_input(recognition, method):
    X, y, attributes = recognition.X, recognition.y, recognition.attributes
    twins = attributes.copy()
    twins.iloc[-1] = twins.iloc[-2]
    cases = {
        "rows 3 ": (np.where(np.arange(600)[:, None] == 3, np.nan, X), y, attributes),
        "looks transposed": (X.T, y, attributes),
        "599 images": (X, y[1:], attributes),
        "no row for 'class 00'": (X, y, attributes[1:]),
        "no unseen class": (X, y, attributes[:24]),
        "Identical attributes.*class 30.*class 31": (X, y, twins),
    }
    for message, arguments in cases.items():
        with pytest.raises(ValueError, match=message):
            clone(method).fit(*arguments)
    with pytest.raises(NotFittedError):
        clone(method).predict(X)


@each(RECOGNISERS)
def test_recognisers_manage_the_smallest_problem(method):
    attributes = pd.DataFrame([[1, 0], [0, 1], [1, 1]], ["a", "b", "c"])
    X = np.random.default_rng(0).random((10, 3))
    assert clone(method).fit(X, ["a", "b"] * 5, attributes).predict(X[:2]).tolist() == ["c", "c"]


@each([SPZSR(ESZSL(), n_runs=2), ZeroShotClassifier()])
def test_seen_classes_may_share_their_attributes(recognition, method):
    attributes = recognition.attributes.copy()
    attributes.iloc[:12] = attributes.iloc[0]
    assert len(clone(method).fit(recognition.X, recognition.y, attributes).classes_) == 8


@each(TAGGERS)
def test_taggers_name_the_cause_of_bad_input(tagging, method):
    cases = {
        "no unseen label": tagging.table,
        "only 0 and 1": tagging.Y * 2,
        "counts lack 'A'": tagging.Y.rename(columns={"a": "A"}),
        "more than once": tagging.Y.rename(columns={"a": "b"}),
    }
    for message, Y in cases.items():
        with pytest.raises(ValueError, match=message):
            clone(method).fit(tagging.X, Y, tagging.counts)
    table = tagging.table.assign(a=0, b=1)  # labels that no image has, or every image
    model = clone(method).fit(tagging.X, table[tagging.Y.columns], Cooccurrence.from_labels(table))
    assert np.isfinite(model.decision_function(tagging.X_test)).all()
    with pytest.raises(ValueError, match="29 features"):
        model.decision_function(tagging.X_test[:, 1:])
