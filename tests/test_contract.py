"""What every estimator promises."""

import inspect
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

import zslcore
from zslcore import (
    BLZSL,
    COSTA,
    ESZSL,
    SPZSR,
    CalibratedStacking,
    Cooccurrence,
    FewShotSVM,
    HeldOutClasses,
    LinearSVMs,
    NeighborhoodPropagation,
    ZeroShotClassifier,
    ZeroShotTagger,
)
from zslcore.recognition.base import Recogniser

PUBLIC = [getattr(zslcore, name) for name in zslcore.__all__]
CLASSES = [found for found in PUBLIC if isinstance(found, type) and issubclass(found, BaseEstimator)]
QUICK = {
    SPZSR: SPZSR(ESZSL(), n_runs=4),
    NeighborhoodPropagation: NeighborhoodPropagation(ESZSL()),
    CalibratedStacking: CalibratedStacking(ESZSL()),
}
ESTIMATORS = [QUICK[kind] if kind in QUICK else kind() for kind in CLASSES]
RECOGNISERS = [e for e in ESTIMATORS if isinstance(e, Recogniser) and not isinstance(e, CalibratedStacking)]
TAGGERS = [COSTA(), ZeroShotTagger()]
ON_FEATURES = [*RECOGNISERS, QUICK[CalibratedStacking], *TAGGERS, LinearSVMs(), FewShotSVM()]
# The rest of scikit-learn's checks expect a classifier to name the classes that it was trained on.
CHECKS_OF_THE_CONSTRUCTOR = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_get_params_invariance",
    "check_set_params",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_mixin_order",
    "check_valid_tag_types",
    "check_parameters_default_constructible",
]
CHECKS_OF_THE_FIT = [
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_dont_overwrite_parameters",
    "check_dict_unchanged",
    "check_n_features_in",
    "check_fit_check_is_fitted",
    "check_estimators_unfitted",
    "check_fit1d",
    "check_readonly_memmap_input",
    "check_f_contiguous_array_estimator",
    "check_fit_idempotent",
]


def each(methods):
    return pytest.mark.parametrize("method", methods, ids=lambda method: type(method).__name__)


def fitting_on_x_and_y(method):
    """The method with the `fit(X, y)` that scikit-learn's checks call. It makes up the rest of the arguments."""

    def fit(self, X, y):
        y, rng = np.arange(len(y)) % 5, np.random.default_rng(0)
        labels = pd.DataFrame({"a": y < 2, "b": y % 2 == 1, "c": y < 3})
        if isinstance(method, Recogniser):
            rest = y, pd.DataFrame(rng.random((7, 3)))
        elif isinstance(method, FewShotSVM):
            rest = y % 2, np.zeros(np.shape(X)[-1])
        else:
            rest = (
                (labels,) if isinstance(method, LinearSVMs) else (labels[["a", "b"]], Cooccurrence.from_labels(labels))
            )
        return type(method).fit(self, X, *rest)

    class Completed(type(method)):
        def fit(self, X, y, *rest):
            return super().fit(X, y, *rest) if rest else fit(self, X, y)

    return Completed(**method.get_params(deep=False))


@each(ESTIMATORS)
def test_scikit_learns_checks_of_the_constructor(method):
    for name in CHECKS_OF_THE_CONSTRUCTOR:
        getattr(estimator_checks, name)(type(method).__name__, method)


@each(ON_FEATURES)
def test_scikit_learns_checks_of_the_fit(method):
    for name in CHECKS_OF_THE_FIT:
        getattr(estimator_checks, name)(type(method).__name__, fitting_on_x_and_y(method))


@each(ON_FEATURES)
def test_reordered_columns_are_refused(method):
    X = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["red", "green", "blue"])
    model = fitting_on_x_and_y(method).fit(X, np.zeros(40))
    with warnings.catch_warnings(action="error"):
        assert len(model.decision_function(X)) == 40
    with pytest.raises(ValueError, match="same order"):
        model.decision_function(X[["blue", "green", "red"]])


@each([ESZSL(1, 1), ZeroShotClassifier()])
def test_cross_validation_on_seen_classes_is_refused_and_the_splitter_works(recognition, method):
    X, y, attributes = recognition.X, recognition.y, {"attributes": recognition.attributes}
    with pytest.warns(UserWarning, match="cv=HeldOutClasses"):
        assert np.isnan(cross_val_score(method, X, y, cv=2, params=attributes)).all()
    with pytest.raises(ValueError, match="cv=HeldOutClasses"):
        GridSearchCV(method, {"random_state": [0, 1]}, error_score="raise").fit(X, y, **attributes)
    assert GridSearchCV(method, {"random_state": [0]}, cv=HeldOutClasses()).fit(X, y, **attributes).best_score_ > 0.4


@pytest.mark.parametrize("name", [name for name in zslcore.__all__ if callable(getattr(zslcore, name))])
def test_every_argument_is_explained(name):
    public = getattr(zslcore, name)
    methods = [m for n, m in inspect.getmembers(public, inspect.isfunction) if n[0] != "_" and n != "set_fit_request"]
    for function in [public, *(method for method in methods if method.__module__.startswith("zslcore"))]:
        explained = re.findall(r"\w+", " ".join(re.findall(r"^[*\w, ]+(?= :|$)", inspect.getdoc(function), re.M)))
        assert set(inspect.signature(function).parameters) - {"self"} <= set(explained), function.__qualname__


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
    attributes = pd.DataFrame([[1, 0], [0, 1], [0.9, 0.2], [0.2, 0.9]], ["a", "b", "like a", "like b"])
    X = np.tile(np.eye(3)[:2], (10, 1)) + 0.1 * np.random.default_rng(0).random((20, 3))
    model = clone(method).fit(X[:10], ["a", "b"] * 5, attributes)
    assert model.predict(X[10:]).tolist() == ["like a", "like b"] * 5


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
