"""The tagger: its parts against references, and its tags on real photographs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from zslcore import Cooccurrence, ZeroShotTagger, aerial_sample
from zslcore.experiments.reviewed import review
from zslcore.logistic import fit_sigmoid, logistic_regression, shift_for
from zslcore.metrics import average_precision, f1
from zslcore.tagging.tagger.answers import DEVIATION, Posterior
from zslcore.tagging.tagger.counts import logistic_from_moments
from zslcore.tagging.tagger.kernel import RIDGE, KernelFeatures, Ridge
from zslcore.tagging.tagger.thresholds import best_threshold, seems_absent

ABSENT = ["giraffe", "birthday cake", "fireworks", "tiger", "penguin", "saxophone"]
NEW = ["cars", "ship", "trees", "water"]


@pytest.fixture(scope="module")
def sample():
    return aerial_sample()


def from_names(sample, names, rows=slice(None), **more):
    return ZeroShotTagger().fit(sample.X[rows], text=sample.text.loc[names], regions=sample.regions[rows], **more)


def tags_of(tagger):
    return pd.DataFrame(tagger.fitted_proba() >= tagger.thresholds_, columns=tagger.classes_)


def mean_ap(tagger, truth):
    return average_precision(truth, pd.DataFrame(tagger.fitted_proba(), columns=tagger.classes_)[truth.columns]).mean()


def test_logistic_regression_matches_scikit_learn(tagging):
    X, y = tagging.X[:, :5], tagging.Y["a"].to_numpy()
    w, hessian = logistic_regression(X, y, prior_variance=0.1)
    reference = LogisticRegression(alpha=10, fit_intercept=False, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(w, reference.coef_[0], atol=1e-3)
    np.testing.assert_allclose(hessian, X.T * reference.predict_proba(X).prod(axis=1) @ X + 10 * np.eye(5), atol=2)

    slopes, bias = fit_sigmoid(100 + X, y)
    chances = LogisticRegression(alpha=1e-6).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(expit((100 + X) @ slopes + bias), chances, atol=0.01)


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0, 20))
def test_a_shift_reaches_any_prevalence(seed, prevalence, spread):
    log_odds = spread * np.random.default_rng(seed).normal(size=200)
    assert expit(log_odds + shift_for(log_odds, prevalence)).mean() == pytest.approx(prevalence, abs=1e-4)


@given(st.integers(0, 1000), st.floats(0, 3))
def test_no_more_than_twice_the_expected_images_are_tagged(seed, spread):
    log_odds = spread * np.random.default_rng(seed).normal(size=200)
    chances = expit(log_odds + shift_for(log_odds, 0.1))
    assert np.sum(chances >= best_threshold(chances)) <= 40


def test_counts_alone_give_the_logistic_regression(tagging):
    Z, y = ((tagging.Y - tagging.Y.mean()) / tagging.Y.std(ddof=0)).to_numpy(), tagging.table["j"]
    weights = logistic_from_moments(Z, tagging.counts.correlations()[:9, 9:], tagging.counts.singles[9:] / 400, 0.1, 0)
    reference = LogisticRegression(alpha=0.1 * y.var(ddof=0) * 400, tol=1e-8).fit(Z, y)
    np.testing.assert_allclose(weights[:, 0], reference.coef_[0], atol=0.005)


def test_counts_do_not_repeat_what_a_name_has_said(tagging):
    Z, y = ((tagging.Y - tagging.Y.mean()) / tagging.Y.std(ddof=0)).to_numpy(), tagging.table["j"].to_numpy()
    moments, name = (tagging.counts.correlations()[:9, 9:], tagging.counts.singles[9:] / 400), 4 * (y - y.mean())

    def with_annotations(w):
        return log_loss(y, expit(name + Z @ w[:9] + w[9])) + 0.1 * y.var() * w[:9] @ w[:9] / 2

    weights = logistic_from_moments(Z, *moments, 0.1, name[:, None])[:, 0]
    np.testing.assert_allclose(weights, minimize(with_annotations, np.zeros(10)).x[:9], atol=0.01)
    assert np.linalg.norm(weights) < 0.9 * np.linalg.norm(logistic_from_moments(Z, *moments, 0.1, 0))


def test_the_smoothing_is_kernel_ridge_regression(tagging):
    features, y = KernelFeatures(tagging.X, np.arange(400)), tagging.Y.to_numpy(float)
    ridge, points = Ridge(features.values), features.kernel.landmarks
    reference, new = KernelRidge(RIDGE, kernel="rbf", gamma=0.5), tagging.X_test
    expected = reference.fit(points, y).predict((new - features.kernel.centre) / features.kernel.scale)
    np.testing.assert_allclose(features.kernel(new) @ features.dual(ridge.weights(y)), expected, atol=0.03)

    leverage, without_first = ridge.leverage()[0], Ridge(features.values[1:]).weights(y[1:])
    left_out = (features.values[0] @ ridge.weights(y) - leverage * y[0]) / (1 - leverage)
    np.testing.assert_allclose(left_out, features.values[0] @ without_first, atol=1e-3)


def test_the_answers_give_the_mode_of_the_gaussian_process(tagging):
    features, rows = KernelFeatures(tagging.X, np.arange(400)), np.arange(12)
    guess, answers = tagging.X[:, 0] / 3 - 2, tagging.Y["a"].to_numpy()[rows]
    kernel = rbf_kernel(features.kernel.landmarks, gamma=0.5)
    kernel = 1 + DEVIATION**2 * (kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean())

    def loss(dual):
        f = kernel[:12, :12] @ dual
        return np.sum(np.logaddexp(0, guess[rows] + f) - answers * (guess[rows] + f)) + dual @ f / 2

    posterior = Posterior(features, guess, rows, answers, np.nan)
    np.testing.assert_allclose(posterior.log_odds, guess + kernel[:, :12] @ minimize(loss, 0 * rows).x, atol=0.06)
    without_first = Posterior(features, guess, rows[1:], answers[1:], np.nan)
    assert posterior.left_out[0] == pytest.approx(without_first.log_odds[0], abs=0.3)


def test_landmarks_stay_close_to_the_exact_kernel(tagging):
    def test_map(n):
        tagger = ZeroShotTagger(n_landmarks=n).fit(tagging.X, tagging.Y, tagging.counts)
        assert len(tagger.to_arrays()["landmarks"]) == n
        return average_precision(tagging.truth[tagger.classes_], tagger.decision_function(tagging.X_test)).mean()

    assert test_map(150) == pytest.approx(test_map(400), abs=0.03)


def test_names_beat_the_models_own_scores_and_regions_help(sample):
    names = sample.labels.columns
    own = average_precision(sample.labels, sample.X @ sample.text.loc[names].T).mean()
    whole = ZeroShotTagger().fit(sample.X, text=sample.text.loc[names])
    assert mean_ap(from_names(sample, names), sample.labels) > max(own, mean_ap(whole, sample.labels))
    assert f1(sample.labels[["airplane"]], tags_of(whole)[["airplane"]]) > 0.8


@pytest.mark.parametrize("n", [1, 50, 252])
def test_an_absent_name_is_not_tagged_and_is_reported(sample, n):
    tagger = from_names(sample, ABSENT, slice(n))
    assert tags_of(tagger).mean(axis=None) <= 0.005
    assert set(tagger.summary()["finding"]) == {"probably not in these photographs"}


def test_a_name_with_many_weak_tags_is_not_called_absent():
    assert not seems_absent(np.r_[np.full(48, 0.5), np.full(2000, 0.01)], 0.4)


def test_a_name_on_every_image_is_tagged_on_every_image(sample):
    tagger = from_names(sample, ["airplane"], sample.scenes == "airplane")
    assert tags_of(tagger).all(axis=None) and tagger.summary()["finding"].item() == ""

    others = sample.scenes != "airplane"  # a model of such a folder must not find aeroplanes everywhere
    assert tagger.predict(sample.X[others], sample.regions[others]).mean() < 0.05


def test_a_label_does_not_depend_on_the_other_names(sample):
    alone, beside = from_names(sample, ["ship"]), from_names(sample, ["ship", "boat", *ABSENT])
    review(beside, pd.DataFrame({"boat": sample.labels["ship"]}))
    np.testing.assert_allclose(alone.fitted_proba()[:, 0], beside.fitted_proba()[:, 0], atol=1e-4)


def test_a_photograph_gets_about_the_same_tags_alone(sample):
    in_folder = tags_of(from_names(sample, sample.labels.columns))[:40].to_numpy()
    alone = np.vstack([tags_of(from_names(sample, sample.labels.columns, [row])) for row in range(40)])
    assert (alone & in_folder).sum() > 0.8 * (alone | in_folder).sum()


@pytest.mark.parametrize("name", ["no snow", "Without boats", "street with no cars", "not_sharp", "isn't red"])
def test_a_negated_name_is_refused(sample, name):
    with pytest.raises(ValueError, match="negation.*Ask for the thing itself"):
        ZeroShotTagger().fit(sample.X, text=sample.text[:1].set_axis([name]))


@pytest.mark.parametrize(("share", "low", "high"), [(0, 0, 0), (0.1, 0.07, 0.2), (0.6, 0.5, 0.9), (1, 1, 1)])
def test_a_stated_prevalence_is_believed(sample, share, low, high):
    tagger = from_names(sample, ["cars"], prevalence={"cars": share})
    assert tagger.predict_proba(sample.X, sample.regions).mean() == pytest.approx(share, abs=0.001)
    assert low <= tags_of(tagger).mean(axis=None) <= high


def test_own_vectors_are_only_ranked_until_there_is_more_to_go_by(sample):
    text = pd.DataFrame(sample.text.loc[["trees"]].to_numpy(), ["trees"])
    tagger = ZeroShotTagger().fit(64 * sample.X, text=text / 1024)
    assert mean_ap(tagger, sample.labels[["trees"]]) > 0.85
    with pytest.warns(UserWarning, match="tags need a prevalence, or an answer of yes"):
        assert not tagger.predict(64 * sample.X).any()

    stated = ZeroShotTagger().fit(sample.X, text=text, prevalence={"trees": 0.5})
    for told in (stated, review(tagger, sample.labels[["trees"]])):
        assert f1(sample.labels[["trees"]], tags_of(told)) > 0.6 and told.summary()["finding"].item() == ""


def test_known_labels_give_own_vectors_their_background(sample):
    text = pd.DataFrame(sample.text.to_numpy(), sample.text.index).loc[[*sample.labels, *ABSENT]]
    tagger = ZeroShotTagger().fit(sample.X, sample.labels.drop(columns=NEW), text=text)
    assert mean_ap(tagger, sample.labels[NEW]) > 0.65 and tags_of(tagger)[NEW].any().all()
    assert tags_of(tagger)[ABSENT].mean(axis=None) < 0.05


def test_names_and_counts_combine(sample):
    Y, counts = sample.labels.drop(columns=NEW), Cooccurrence.from_labels(sample.labels)
    text = sample.text.loc[NEW]
    taggers = [ZeroShotTagger().fit(sample.X, Y, *told) for told in [(None, text), (counts,), (counts, text)]]
    name, counted, both = (mean_ap(tagger, sample.labels[NEW]) for tagger in taggers)
    assert both > max(name, counted) and set(taggers[2].summary()["evidence"]) == {"name, counts"}


def test_a_typed_line_does_not_make_an_absent_name_present(sample):
    names = ["giraffe", "tiger", "penguin", "volcano", "saxophone", "zebra", "elephant", "pineapple"]
    for line in ("trees, grass", "buildings, pavement", "water, not cars"):
        counts = Cooccurrence.from_descriptions(dict.fromkeys(names, line), sample.labels)
        tagger = ZeroShotTagger().fit(sample.X, sample.labels, counts, sample.text.loc[names], None, sample.regions)
        assert tags_of(tagger).mean(axis=None) <= 0.005 and set(tagger.summary()["evidence"]) == {"name, typed line"}


def test_unannotated_images_do_not_dilute_the_counts(tagging):
    counts, Y = Cooccurrence.from_labels(tagging.table[:150]), tagging.Y[:150]
    taggers = [ZeroShotTagger().fit(tagging.X[:n], Y.reindex(range(n)), counts) for n in (150, 400)]
    truth = tagging.truth[["j", "k", "l"]]
    alone, among_others = (average_precision(truth, t.decision_function(tagging.X_test)[:, :3]).mean() for t in taggers)
    assert among_others > alone - 0.02


@pytest.mark.parametrize(("n", "share"), [(400, 0.2), (400, 0.5), (400, 0.9), (60, 1)])
def test_partial_annotation_gives_about_the_right_number_of_tags(tagging, n, share):
    Y = tagging.table[:n].mask(np.random.default_rng(0).random((n, 12)) > share)
    tags = ZeroShotTagger(include_known=True).fit(tagging.X[:n], Y).predict(tagging.X_test)
    assert 0.5 < tags.sum() / tagging.truth.to_numpy().sum() < 2 and f1(tagging.truth, tags).mean() > 0.5


def test_review_asks_about_the_likeliest_images_first_and_then_the_uncertain_ones(sample):
    tagger = from_names(sample, ["trees"])
    first = tagger.to_review("trees", 5)
    assert first.tolist() == tagger.ranking("trees").index[:5].tolist()
    later = tagger.update("trees", dict.fromkeys(first, 1)).to_review("trees", 5)
    assert np.abs(tagger.fitted_proba()[later] - 0.5).max() < 0.35


def test_answers_help_and_an_update_equals_a_refit(sample):
    tagger, truth = from_names(sample, NEW), sample.labels[NEW]
    before = mean_ap(tagger, truth), f1(truth, tags_of(tagger)).mean()
    review(tagger, truth)
    assert mean_ap(tagger, truth) > before[0] + 0.1 and f1(truth, tags_of(tagger)).mean() > before[1] + 0.1

    answers = pd.DataFrame({label: tagger.ranking(label)["answer"] for label in NEW}).sort_index()
    refitted = from_names(sample, NEW, Y=answers)
    assert answers.count().tolist() == [20] * 4 and tags_of(refitted).equals(tags_of(tagger))
    free = answers.isna().to_numpy()
    np.testing.assert_allclose(
        refitted.predict_proba(sample.X, sample.regions)[free], tagger.fitted_proba()[free], atol=2e-3
    )


def test_an_answer_belongs_to_its_row_and_can_be_withdrawn(sample):
    tagger = from_names(sample, ["cars"], [0, 0, *range(1, 100)])  # the first two rows have the same features
    before = tagger.fitted_proba()
    marked = tagger.update("cars", {0: True}).fitted_proba()[:, 0]
    assert marked[0] == 1 and before[1] < marked[1] < 0.99 and tagger.predict_proba(sample.X[:1]) < 0.99
    np.testing.assert_allclose(tagger.update("cars", {0: None}).fitted_proba(), before, atol=1e-5)


def test_named_arrays_are_enough_to_predict(sample):
    tagger = review(from_names(sample, NEW), sample.labels[NEW], 5)
    for opened in (pickle.loads(pickle.dumps(tagger)), ZeroShotTagger.from_arrays(NEW, tagger.to_arrays())):
        assert np.array_equal(opened.predict(sample.X, sample.regions), tagger.predict(sample.X, sample.regions))
    with pytest.raises(ValueError, match="saved without its training images"):
        opened.to_review("cars")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.integers(0, 10_000))
def test_tiny_and_odd_inputs_give_finite_answers(seed):
    rng = np.random.default_rng(seed)
    n, d, k = rng.choice([1, 2, 5, 30]), rng.choice([1, 3]), rng.choice([0, 1, 2, 10])
    X = rng.normal(size=(n, d)) * rng.choice([0, 1, 1, 1e4])
    Y = pd.DataFrame(rng.random((n, k)) < rng.random(k) ** 2).astype(float)
    Y = Y.mask(rng.random((n, k)) < rng.choice([0, 0.5]))
    counts = Cooccurrence.from_labels(rng.random((20, k + 1)) < 0.5) if rng.integers(2) else None

    tagger = ZeroShotTagger(include_known=True, n_landmarks=rng.choice([4, 5000]))
    tagger.fit(X, Y, counts, pd.DataFrame(rng.normal(size=(k + 1, d))))
    for _ in range(2):
        tagger.update(k, dict.fromkeys(tagger.to_review(k, 3), rng.integers(2)))
    assert np.isfinite(tagger.decision_function(rng.normal(size=(4, d)))).all()
    assert np.isfinite(tagger.thresholds_).all() and np.isfinite(tagger.explain(k)).all()


def test_bad_evidence_is_refused_by_its_cause(sample):
    text = sample.text.loc[NEW]
    cases = {
        "no unseen label": {},
        "one image-text model": {"text": text.iloc[:, 1:]},
        "must be a DataFrame": {"text": ["snow"]},
        "prevalence names 'snow'": {"text": text, "prevalence": {"snow": 0.1}},
        "between 0 and 1": {"text": text, "prevalence": {"cars": 60}},
        "by label": {"text": text, "prevalence": 0.1},
        "regions must have the shape": {"text": text, "regions": sample.regions[1:]},
        "Nothing describes 'snow'": {"Y": pd.DataFrame({"snow": np.full(252, np.nan)})},
    }
    for message, told in cases.items():
        with pytest.raises(ValueError, match=message):
            ZeroShotTagger().fit(sample.X, **told)

    tagger = ZeroShotTagger().fit(sample.X, text=text)
    for message, answers in {"600 is not a row": {0: 1, 600: 1}, "must be 1, 0": {0: 1, 1: "yes"}}.items():
        with pytest.raises(ValueError, match=message):
            tagger.update("cars", answers)
    assert tagger.summary()["yes"].sum() == 0
