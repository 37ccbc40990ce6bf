import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator

from zslcore import COSTA, Cooccurrence, LinearSVMs, ZeroShotTagger
from zslcore.metrics import average_precision
from zslcore.tagging.costa import SIMILARITIES, similarities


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


@pytest.mark.parametrize(
    ("label", "text", "found"),
    [
        ("cafe", "caves", 0),
        ("safe", "saves", 0),
        ("caves", "cafe", 0),
        ("bookshelf", "bookshelves", 1),
        ("knives", "knife", 1),
    ],
)
def test_only_some_words_turn_f_into_v(label, text, found):
    assert Cooccurrence.from_texts([label, text], [label]).singles.item() == 1 + found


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
    partial = Cooccurrence.from_partial_counts(
        with_j[["b", "f"]].sum().to_frame("j").T, pd.Series({"j": len(with_j)}), tagging.Y
    )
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
