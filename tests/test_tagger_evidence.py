"""The tagger's prevalence, names and review."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from zslcore import Cooccurrence, ZeroShotTagger
from zslcore.metrics import average_precision
from zslcore.numerics import unit_rows
from zslcore.tagging.logistic import logistic_posterior, shift_to
from zslcore.tagging.tagger.calibration import threshold

NEW = ["l00", "l05", "l10"]


@pytest.fixture(scope="module")
def named():
    """Sixteen labels in four scene types, and a noisy image-text model. l00 is common. 600 of 1,000 images train."""
    rng = np.random.default_rng(0)
    scenes = rng.integers(4, size=1000)
    chances = np.where(np.arange(16) % 4 == scenes[:, None], 0.4, 0.02)
    chances[:, 0] = np.where(scenes < 3, 0.85, 0.1)
    table = pd.DataFrame(rng.random(chances.shape) < chances, columns=[f"l{j:02}" for j in range(16)]).astype(float)

    looks, photo = rng.normal(size=(16, 40)), rng.normal(size=40)
    X = unit_rows(table.to_numpy() @ looks + 2 * rng.normal(size=(1000, 40)) + rng.gamma(4, 0.5, (1000, 1)) * photo)
    text = pd.DataFrame(unit_rows(looks + rng.normal(size=looks.shape) + photo), table.columns)
    return SimpleNamespace(
        X=X[:600], table=table[:600], Y=table[:600].drop(columns=NEW), text=text, X_test=X[600:], truth=table[600:]
    )


def mean_ap(tagger, named):
    scores = pd.DataFrame(tagger.decision_function(named.X_test), columns=tagger.classes_)
    return average_precision(named.truth[NEW], scores[NEW]).mean()


def review(tagger, table, labels, rounds):
    answers = pd.DataFrame(np.nan, table.index, labels)
    for label in labels * rounds:
        rows = tagger.to_review(label, 5)
        assert len(set(rows)) == 5 and answers.loc[rows, label].isna().all()
        answers.loc[rows, label] = table.loc[rows, label]
        tagger.update(label, table.loc[rows, label])
    return answers


def test_logistic_posterior_matches_scikit_learn(tagging):
    X, y, weight = tagging.X[:, :5], tagging.Y["a"].to_numpy(), np.arange(400) % 3 + 1.0
    mode, covariance = logistic_posterior(X, y, np.full(5, 0.1), sample_weight=weight)
    reference = LogisticRegression(C=0.1, fit_intercept=False, tol=1e-8).fit(X, y, weight)
    np.testing.assert_allclose(mode, reference.coef_[0], atol=1e-3)
    hessian = X.T * (weight * reference.predict_proba(X).prod(axis=1)) @ X + 10 * np.eye(5)
    np.testing.assert_allclose(covariance @ hessian, np.eye(5), atol=0.02)


@given(st.integers(0, 1000), st.floats(0.001, 0.999), st.floats(0, 20))
def test_shift_matches_a_root_finder(seed, prevalence, spread):
    log_odds = spread * np.random.default_rng(seed).normal(size=200)
    shift = brentq(lambda bias: expit(log_odds + bias).mean() - prevalence, -200, 200)
    np.testing.assert_allclose(shift_to(log_odds, prevalence), log_odds + shift, atol=0.01)


@given(st.integers(0, 1000), st.floats(0, 3))
def test_no_more_than_twice_the_expected_images_are_tagged(seed, spread):
    chances = expit(shift_to(spread * np.random.default_rng(seed).normal(size=200), 0.1))
    assert np.sum(chances >= threshold(chances, 20)) <= 40


def test_a_stated_prevalence_is_believed_and_shown(named):
    counts = Cooccurrence.from_descriptions({"l00": "l01, l02, l04, not l03"}, named.Y)
    tagger = ZeroShotTagger().fit(named.X, named.Y, counts, prevalence={"l00": 0.66})
    row = tagger.summary().loc["l00"]
    assert (row["evidence"], row["prevalence from"], row["prevalence"]) == ("typed line", "stated", pytest.approx(0.66))
    assert tagger.predict_proba(named.X_test).mean() == pytest.approx(0.66, abs=0.04)
    assert tagger.predict(named.X_test).mean() > 0.6


def test_a_sample_of_answers_overrules_the_assumed_prevalence_but_examples_do_not(named):
    counts = Cooccurrence.from_descriptions({"l00": "l01, l02, l04, not l03"}, named.Y)
    assumed = ZeroShotTagger().fit(named.X, named.Y, counts).prevalence_[0]
    sample = named.table["l00"][:200]

    sampled = ZeroShotTagger().fit(named.X, named.Y.join(sample), counts)
    assert assumed < 0.2 and sampled.summary().loc["l00", "prevalence from"] == "answers"
    assert sampled.predict_proba(named.X_test).mean() == pytest.approx(sample.mean(), abs=0.1)

    pointed_out = ZeroShotTagger().fit(named.X, named.Y.join(sample[sample == 1][:10]), counts)
    assert pointed_out.prevalence_[0] == pytest.approx(assumed, abs=0.01)


@pytest.mark.parametrize(("n", "share"), [(600, 0.1), (600, 0.2), (600, 0.5), (600, 0.9), (30, 1)])
def test_partial_annotation_gives_about_the_right_number_of_tags(named, n, share):
    Y = named.table[:n].mask(np.random.default_rng(0).random((n, 16)) > share)
    tags = ZeroShotTagger(include_known=True).fit(named.X[:n], Y).predict(named.X_test)
    assert 0.5 < tags.sum() / named.truth.to_numpy().sum() < 2 and not tags.all(axis=0).any()


@pytest.mark.parametrize("annotated", [0, 150, 600])
def test_names_beat_the_standardised_scores(named, annotated):
    scores = named.X_test @ named.text.T
    standardised = scores.sub(scores.mean(axis=1), axis=0).div(scores.std(axis=1), axis=0)
    Y = named.Y[:annotated].reindex(range(600)) if annotated else None
    tagger = ZeroShotTagger().fit(named.X, Y, text=named.text)
    assert mean_ap(tagger, named) > average_precision(named.truth[NEW], standardised[NEW]).mean()


def test_names_need_no_particular_scale_or_order(named):
    tagger = ZeroShotTagger().fit(named.X, named.Y, text=named.text)
    other = ZeroShotTagger().fit(64 * named.X, named.Y.iloc[:, ::-1], text=named.text[::-1] / 1024)
    assert other.classes_.tolist() == NEW[::-1]
    np.testing.assert_allclose(
        other.predict_proba(64 * named.X_test)[:, ::-1], tagger.predict_proba(named.X_test), atol=0.01
    )


def test_names_and_counts_combine(named):
    counts = Cooccurrence.from_labels(named.table)
    evidence = [{"text": named.text}, {"counts": counts}, {"text": named.text, "counts": counts}]
    name, counted, both = (mean_ap(ZeroShotTagger().fit(named.X, named.Y, **told), named) for told in evidence)
    assert both > max(name, counted)


def test_a_name_stands_in_where_the_counts_are_silent(named):
    counts = Cooccurrence.from_labels(named.table.assign(l05=0))
    summary = ZeroShotTagger().fit(named.X, named.Y, counts, named.text).summary()
    assert summary["evidence"].to_dict() == {"l00": "name, counts", "l05": "name", "l10": "name, counts"}


def test_unannotated_images_do_not_dilute_the_counts(named):
    counts, Y = Cooccurrence.from_labels(named.table[:150]), named.Y[:150]
    alone = ZeroShotTagger().fit(named.X[:150], Y, counts)
    among_others = ZeroShotTagger().fit(named.X, Y.reindex(range(600)), counts)
    assert mean_ap(among_others, named) > mean_ap(alone, named) - 0.02


@pytest.mark.parametrize(("n_known", "labels", "rounds"), [(13, NEW, 3), (1, NEW, 3), (0, ["l05"], 12)])
def test_answers_help_and_an_update_equals_a_refit(named, n_known, labels, rounds):
    Y = named.Y.iloc[:, :n_known]
    text = named.text.loc[[*NEW, *Y.columns]]
    tagger = ZeroShotTagger().fit(named.X, Y, text=text)
    before = mean_ap(tagger, named)
    answers = review(tagger, named.table, labels, rounds)
    assert mean_ap(tagger, named) > before

    refitted = ZeroShotTagger().fit(named.X, Y.join(answers), text=text)
    expected = pd.DataFrame(refitted.predict_proba(named.X_test), columns=refitted.classes_)
    np.testing.assert_allclose(tagger.predict_proba(named.X_test), expected[NEW], atol=0.005)


@pytest.mark.parametrize("n_landmarks", [600, 200])
def test_marked_images_keep_their_answers_until_they_are_withdrawn(named, n_landmarks):
    tagger = ZeroShotTagger(n_landmarks=n_landmarks).fit(named.X, named.Y, text=named.text)
    before, order = tagger.predict_proba(named.X), tagger.ranking("l05").index
    tagger.update("l05", {order[0]: False, order[-1]: True})

    saved = pickle.loads(pickle.dumps(tagger))
    del saved._review
    assert saved.predict(named.X[[order[0], order[-1]]].astype(float))[:, 1].tolist() == [0, 1]
    ranking = tagger.ranking("l05").sort_index()
    np.testing.assert_allclose(ranking["probability"], saved.predict_proba(named.X)[:, 1], atol=1e-3)
    assert saved.summary().loc["l05", ["yes", "no", "tagged"]].tolist() == [1, 1, ranking["tag"].sum()]
    with pytest.raises(ValueError, match="saved without its training images"):
        saved.to_review("l05", 5)

    tagger.update("l05", {order[0]: None, order[-1]: np.nan})
    np.testing.assert_allclose(tagger.predict_proba(named.X), before, atol=1e-3)


def test_expected_precision_allows_for_how_the_answers_were_picked(named):
    tagger = ZeroShotTagger().fit(named.X, named.Y, text=named.text)
    share_of_yes, summary = review(tagger, named.table, NEW, 8).mean(), tagger.summary()
    tagged = {label: tagger.ranking(label).query("tag and answer.isna()").index for label in NEW}
    truth = pd.Series({label: named.table.loc[rows, label].mean() for label, rows in tagged.items()})
    assert (summary["precision"] - truth).abs().mean() < min(0.12, (share_of_yes - truth).abs().mean())
    assert truth.between(summary["precision low"], summary["precision high"]).sum() >= 2


@given(st.integers(0, 10_000))
def test_tiny_and_odd_inputs_give_finite_answers_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    n, d, k = rng.choice([1, 2, 5, 30]), rng.choice([1, 3]), rng.choice([0, 1, 2, 10])
    X = rng.normal(size=(n, d)) * rng.choice([0, 1, 1, 1e4])
    Y = pd.DataFrame(rng.random((n, k)) < rng.random(k) ** 2).astype(float)
    Y = Y.mask(rng.random((n, k)) < rng.choice([0, 0.5]))
    text = pd.DataFrame(rng.normal(size=(k + 1, d)))

    tagger = ZeroShotTagger(include_known=True, n_landmarks=rng.choice([4, 5000])).fit(X, Y, text=text)
    for _ in range(2):
        tagger.update(k, dict.fromkeys(tagger.to_review(k, 3), rng.integers(2)))
    assert np.isfinite(tagger.decision_function(rng.normal(size=(4, d)))).all()
    assert np.isfinite(tagger.thresholds_).all() and np.isfinite(tagger.explain(k)).all()


def test_bad_evidence_is_refused_by_its_cause(named):
    cases = {
        "no unseen label": {},
        "one image-text model": {"text": named.text.iloc[:, 1:]},
        "must be a DataFrame": {"text": ["snow"]},
        "prevalence names 'snow'": {"text": named.text, "prevalence": {"snow": 0.1}},
        "between 0 and 1": {"text": named.text, "prevalence": {"l00": 60}},
        "by label": {"text": named.text, "prevalence": 0.1},
    }
    for message, told in cases.items():
        with pytest.raises(ValueError, match=message):
            ZeroShotTagger().fit(named.X, named.Y, **told)

    tagger = ZeroShotTagger().fit(named.X, None, text=named.text.loc[NEW])
    for message, answers in {"600 is not a row": {0: 1, 600: 1}, "must be 1, 0": {0: 1, 1: "yes"}}.items():
        with pytest.raises(ValueError, match=message):
            tagger.update("l00", answers)
    assert tagger.summary()["yes"].sum() == 0
