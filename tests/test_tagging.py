import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from zslcore import COSTA, Cooccurrence, LinearSVMs, ZeroShotTagger
from zslcore.metrics import average_precision
from zslcore.numerics import fit_sigmoids
from zslcore.tagging.costa import SIMILARITIES, similarities
from zslcore.tagging.tagger.imputation import complete_counts
from zslcore.tagging.tagger.kernel_ridge import KernelRidge, Settings


def mean_ap(model, tagging):
    return average_precision(tagging.truth[model.classes_], model.decision_function(tagging.X_test)).mean()


@given(st.integers(0, 10_000), st.sampled_from(SIMILARITIES))
def test_similarities_match_counting_image_by_image(seed, name):
    table = np.vstack([np.random.default_rng(seed).random((20, 4)) < 0.4, np.ones(4), np.zeros(4)]).astype(int)
    found = similarities(Cooccurrence.from_labels(table), name, negatives=True)
    for kind, (a, b) in enumerate([(1, 1), (1, 0), (0, 1), (0, 0)]):
        c = np.array([[np.sum((table[:, i] == a) & (table[:, j] == b)) for j in range(4)] for i in range(4)])
        c_i, c_j = (table == a).sum(axis=0)[:, None], (table == b).sum(axis=0)
        expected = {"normalized": c / c_i, "binary": c >= c.sum() / 16, "sqrt": np.sqrt(c), "dice": c / (c_i + c_j)}[
            name
        ]
        np.testing.assert_allclose(found[kind], (1 if a == b else -1) * expected * (1 - np.eye(4)))


@pytest.mark.parametrize("regression", ["shared", True])
def test_regression_matches_least_squares_on_equation_9(tagging, regression):
    svm = LinearSVMs().fit(tagging.X, tagging.Y)
    kinds = similarities(tagging.counts, negatives=True)[:, :, :9]
    kinds = kinds if regression is True else kinds.sum(axis=0, keepdims=True)
    design = np.einsum("tik,kd->idtk", kinds, svm.coef_).reshape(12, 30, -1)
    a = np.linalg.lstsq(design[:9].reshape(9 * 30, -1), svm.coef_.ravel())[0]
    costa = COSTA(regression=regression, svm=FrozenEstimator(svm), ridge=0).fit(tagging.X, tagging.Y, tagging.counts)
    np.testing.assert_allclose(costa.coef_, design[9:] @ a, atol=2e-3)


def test_frozen_svms_are_picked_by_name(tagging):
    shuffled = FrozenEstimator(LinearSVMs().fit(tagging.X, tagging.table.iloc[:, ::-1]))
    a, b = (COSTA(svm=svm).fit(tagging.X, tagging.Y, tagging.counts) for svm in (shuffled, LinearSVMs()))
    np.testing.assert_allclose(a.coef_, b.coef_, atol=1e-3)


def test_texts_allow_for_case_plurals_and_phrases():
    labels = ["coffee_table", "table", "book", "books", "person", "shelf", "city", "clouds"]
    texts = ["Coffee-tables and BOOKS", "coffee. Table, a book", ["People", "shelves"], "cities; a cloud; notebook"]
    counts = Cooccurrence.from_texts(iter(texts), labels)
    assert (counts.total, counts.singles.tolist()) == (4, [1] * 8)
    assert counts.to_frame().loc["coffee_table"].to_dict() == dict.fromkeys(labels, 0) | {"coffee_table": 1, "books": 1}


@pytest.mark.parametrize("method", [COSTA(), ZeroShotTagger()])
def test_a_label_that_is_never_mentioned_is_named_and_not_scored(tagging, method):
    texts = [list(row.index[row == 1]) for _, row in tagging.table.iterrows()]
    with pytest.warns(UserWarning, match="unicorn"):
        counts = Cooccurrence.from_texts(texts, [*tagging.table, "unicorn"])
    with pytest.warns(UserWarning, match="Not scored.*unicorn"):
        assert method.fit(tagging.X, tagging.Y, counts).classes_.tolist() == ["j", "k", "l"]


def test_hit_counts_total_and_clipping():
    long = pd.DataFrame([("a", "a", 10), ("b", None, 30), ("b", "a", 12)])
    for table in (long, pd.DataFrame([[10, 12], [np.nan, 30]], ["a", "b"], ["a", "b"])):
        counts = Cooccurrence.from_hit_counts(table)
        assert (counts.total, counts.pairs.tolist()) == (40, [[10, 12], [12, 30]])
    assert similarities(counts, "sqrt", negatives=True)[1, 0, 1] == 0  # 10 - 12 images have a without b


def test_descriptions_and_partial_counts_teach_the_label(tagging):
    typed = Cooccurrence.from_descriptions({"j": "B, f, not a"}, tagging.Y)
    with_j = tagging.Y[tagging.table["j"] == 1]
    partial = complete_counts(with_j[["b", "f"]].sum().to_frame("j").T, pd.Series({"j": len(with_j)}), tagging.Y)
    for counts in (typed, partial):
        tagger = ZeroShotTagger().fit(tagging.X, tagging.Y, counts)
        assert set(tagger.explain("j", 3).nlargest(2).index) == {"b", "f"}
        assert mean_ap(tagger, tagging) > 1.8 * tagging.truth["j"].mean()


@pytest.mark.parametrize(
    ("line", "message"), [("b, zebra", "'zebra', not a known"), ("b, not b", "for and against"), (" ", "empty")]
)
def test_bad_descriptions(tagging, line, message):
    with pytest.raises(ValueError, match=message):
        Cooccurrence.from_descriptions({"new": line}, tagging.Y)


def test_counts_alone_give_the_logistic_regression(tagging):
    tagger, y = ZeroShotTagger().fit(tagging.X, tagging.Y, tagging.counts), tagging.table["j"]
    spread = tagging.Y.std(ddof=0)
    reference = LogisticRegression(C=1 / (0.01 * y.var(ddof=0) * 400), tol=1e-8).fit(tagging.Y / spread, y)
    np.testing.assert_allclose(tagger.weights_[0], reference.coef_[0] / spread, atol=0.02)


def test_kernel_ridge_matches_scikit_learn_and_landmarks_stay_close(tagging):
    Y = tagging.Y.to_numpy(float)
    ours = KernelRidge(tagging.X, Settings("unit length", 0.3, 0.5), 400, 0)
    dual, left_out = ours.fit(Y)
    reference, centred = ReferenceRidge(0.5, kernel="rbf", gamma=0.3), Y - Y.mean(axis=0)
    points = ours.kernel.landmarks
    np.testing.assert_allclose(ours.kernel(tagging.X) @ dual, reference.fit(points, centred).predict(points), atol=1e-3)
    np.testing.assert_allclose(left_out[:1], reference.fit(points[1:], centred[1:]).predict(points[:1]), atol=1e-3)

    exact, capped = (ZeroShotTagger(n_landmarks=n).fit(tagging.X, tagging.Y, tagging.counts) for n in (400, 150))
    assert len(capped.kernel_.landmarks) == 150
    assert mean_ap(capped, tagging) == pytest.approx(mean_ap(exact, tagging), abs=0.03)


@pytest.mark.parametrize("d", [2, 50], ids=["needs double precision", "single is enough"])
def test_landmark_regression_matches_least_squares(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, d))
    targets = np.sin(3 * X[:, :2]) + rng.normal(size=(9000, 2))
    learner = KernelRidge(X, Settings("standardised", 1.0, 0.5), 300, 0)
    (dual, left_out), ours, rows = learner.fit(targets), learner.kernel, learner.rows
    kernel = rbf_kernel((X / ours.spread - ours.centre) / ours.length, ours.landmarks.astype(float), gamma=1)
    penalty = np.linalg.cholesky(0.5 * (kernel[rows] + 0.01 * np.eye(300))).T
    design = np.vstack([kernel - kernel[rows].mean(axis=0), penalty])
    wanted = np.vstack([targets - targets.mean(axis=0), np.zeros((300, 2))])
    np.testing.assert_allclose(ours(X) @ dual, design[:9000] @ np.linalg.lstsq(design, wanted)[0], atol=2e-3)
    without = np.linalg.lstsq(np.delete(design, rows[0], 0), np.delete(wanted, rows[0], 0))[0]
    np.testing.assert_allclose(left_out[rows[0]], design[rows[0]] @ without, atol=2e-3)


def test_sigmoids_match_scikit_learn(tagging):
    y, score = tagging.Y[["a"]].to_numpy(), tagging.X[:, :1] + 3 * tagging.Y[["a"]].to_numpy()
    reference = LogisticRegression(C=1e6).fit(score, y.ravel())
    np.testing.assert_allclose(
        np.ravel(fit_sigmoids(score, y)), [reference.coef_.item(), reference.intercept_.item()], rtol=0.03
    )


def test_tagger_gives_calibrated_probabilities_and_useful_tags(tagging):
    tagger = ZeroShotTagger().fit(tagging.X, tagging.Y, tagging.counts)
    truth, tags = tagging.truth[tagger.classes_].to_numpy(), tagger.predict(tagging.X_test)
    assert tagger.predict_proba(tagging.X_test).mean() == pytest.approx(truth.mean(), abs=0.03)
    assert truth[tags == 1].mean() > 1.5 * truth.mean() and tags[truth == 1].mean() > 0.5


def test_examples_help_with_or_without_counts(tagging):
    Y = tagging.table.astype(float)
    Y.loc[100:, ["j", "k", "l"]] = np.nan
    zero_shot = mean_ap(ZeroShotTagger().fit(tagging.X, tagging.Y, tagging.counts), tagging)
    for counts in (tagging.counts, None):
        tagger = ZeroShotTagger().fit(tagging.X, Y, counts)
        assert tagger.classes_.tolist() == ["j", "k", "l"]
        assert mean_ap(tagger, tagging) > zero_shot
    with pytest.raises(ValueError, match="Only ZeroShotTagger"):
        COSTA().fit(tagging.X, Y, tagging.counts)
