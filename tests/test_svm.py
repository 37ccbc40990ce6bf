import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.svm import LinearSVC

from zslcore import FewShotSVM, LinearSVMs
from zslcore.metrics import average_precision, class_accuracy

seeds = st.integers(0, 10_000)


def objective(w, X, y, C, margins=1, prior=0):
    return np.sum((w - prior) ** 2) / 2 + C * np.sum(np.maximum(0, margins - (2 * y - 1) * (X @ w[:-1] + w[-1])) ** 2)


@pytest.mark.filterwarnings("ignore:Liblinear")
@given(seeds, st.sampled_from([(80, 10), (30, 90)]), st.sampled_from([0.01, 1, 100]), st.sampled_from([0.01, 1, 100]))
def test_objective_matches_linear_svc(seed, shape, C, scale):
    rng = np.random.default_rng(seed)
    X = scale * (rng.normal(size=shape) + 1)
    Y = (X[:, :3] + scale * rng.normal(size=(len(X), 3)) > scale).astype(int)
    svm = LinearSVMs(C).fit(X, Y)
    for j, y in enumerate(Y.T):
        reference = LinearSVC(C=C, tol=1e-8, dual=False).fit(X, y)
        ours = objective(np.append(svm.coef_[j], svm.intercept_[j]), X, y, C)
        assert ours <= 1.001 * objective(np.append(reference.coef_, reference.intercept_), X, y, C)


@given(seeds)
def test_margins_match_scipy(seed):
    rng = np.random.default_rng(seed)
    X, y, margins = rng.normal(size=(30, 5)), rng.integers(2, size=30), rng.normal(size=30)
    svm = LinearSVMs(2).fit(X, y, margins)
    best = minimize(objective, np.zeros(6), (X, y, 2, margins)).fun
    assert objective(np.append(svm.coef_, svm.intercept_), X, y, 2, margins) == pytest.approx(best, rel=1e-3)


@given(seeds)
def test_exact_few_shot_minimises_equation_10_and_equation_11_adds_the_prior(seed):
    rng = np.random.default_rng(seed)
    X, y, prior = rng.normal(size=(12, 5)), np.arange(12) % 2, rng.normal(size=6)
    exact, paper = (FewShotSVM(3, 0.5, e).fit(X, y, prior[:-1], prior[-1]) for e in (True, False))
    best = minimize(objective, np.zeros(6), (X, y, 3, 1, prior / 2)).fun
    assert objective(np.append(exact.coef_, exact.intercept_), X, y, 3, 1, prior / 2) == pytest.approx(best, rel=1e-3)
    np.testing.assert_allclose(paper.coef_, LinearSVMs(3).fit(X, y).coef_ + prior[:-1] / 2)


def test_cross_validation_picks_the_C_that_scikit_learn_would(tagging):
    half, Cs = np.random.default_rng(0).permutation(400) < 200, [1e-6, 1e-4, 0.03]

    def score(C):
        fits = ((LinearSVC(C=C).fit(tagging.X[h], y[h]), y, h) for _, y in tagging.Y.items() for h in (half, ~half))
        return np.mean([average_precision_score(y[~h], svc.decision_function(tagging.X[~h])) for svc, y, h in fits])

    assert max(Cs, key=score) == LinearSVMs(Cs).fit(tagging.X, tagging.Y).C_


def test_cross_validation_with_few_images_scores_as_scikit_learn_would():
    rng = np.random.default_rng(0)
    X, half = rng.normal(size=(200, 500)) / 20, np.random.default_rng(0).permutation(200) < 100
    y = X[:, :50].sum(axis=1) > 0
    expected = [
        np.mean(
            [
                average_precision_score(y[~h], LinearSVC(C=C).fit(X[h], y[h]).decision_function(X[~h]))
                for h in (half, ~half)
            ]
        )
        for C in (0.1, 10)
    ]
    np.testing.assert_allclose(LinearSVMs([0.1, 10], tol=1e-7).fit(X, y).cv_scores_[:, 0], expected, atol=2e-3)


def test_rescaling_ignores_units_and_offsets(tagging):
    a, b = (LinearSVMs(rescale=True).fit(X, tagging.Y).decision_function(X) for X in (tagging.X, 1e4 * tagging.X + 3e4))
    np.testing.assert_allclose(a, b, atol=0.02)


def test_a_label_with_no_positives_is_never_predicted(tagging):
    assert not LinearSVMs().fit(tagging.X, np.zeros(400)).predict(tagging.X).any()


@given(seeds)
def test_metrics_match_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    truth, scores = np.append(rng.integers(2, size=28), [0, 1]), rng.integers(5, size=30)
    assert average_precision(truth[:, None], scores[:, None])[0] == pytest.approx(
        average_precision_score(truth, scores)
    )
    assert class_accuracy(truth, scores % 2) == pytest.approx(balanced_accuracy_score(truth, scores % 2))
