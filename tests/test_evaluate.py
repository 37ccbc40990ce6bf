"""The harness, with methods written outside the package."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.calibration import calibration_curve
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, f1_score, precision_recall_curve

import zslcore
from zslcore import (
    COSTA,
    ESZSL,
    SPZSR,
    ZeroShotClassifier,
    ZeroShotTagger,
    evaluate,
    latex_table,
    load,
    means,
    pick,
    table,
)
from zslcore.datasets.catalogue import read
from zslcore.metrics import best_f1, calibration_error, f1


class Regression(BaseEstimator):
    """Predict the attributes, and name the nearest unseen class."""

    def fit(self, X, y, attributes):
        self.ridge_ = Ridge().fit(X, attributes.loc[y])
        self.unseen_ = attributes.drop(index=y)
        self.classes_ = list(self.unseen_.index)
        return self

    def decision_function(self, X):
        return -np.square(self.ridge_.predict(X)[:, None] - self.unseen_.to_numpy()).sum(axis=2)


class Guesser(BaseEstimator):
    """Scores that depend on the seed alone, for either task."""

    def __init__(self, random_state=0, dropped=0):
        self.random_state, self.dropped = random_state, dropped

    def fit(self, X, y, description):
        names = description.index if isinstance(description, pd.DataFrame) else description.labels
        self.classes_ = [name for name in names if name not in set(y)][self.dropped :]
        self.weights_ = np.random.default_rng(self.random_state).normal(size=(X.shape[1], len(self.classes_)))
        return self

    def decision_function(self, X):
        return X @ self.weights_


def test_a_plain_estimator_gets_a_table_that_exports(recognition_data, recognition):
    methods = {"ours": Regression(), "ours + SP-ZSR": SPZSR(Regression(), n_runs=3)}
    results = evaluate(methods, recognition_data, seeds=[0, 1])
    model = Regression().fit(recognition.X, recognition.y, recognition.attributes)
    predicted = np.array(model.classes_)[model.decision_function(recognition.X_test).argmax(axis=1)]

    summary = table(results)
    assert summary.index.tolist() == ["ours", "ours + SP-ZSR †"]
    expected = f"{100 * balanced_accuracy_score(recognition.truth, predicted):.1f} ± 0.0"
    assert summary.loc["ours", "accuracy over classes"] == expected
    assert expected in summary.to_csv() and expected in summary.to_latex()


@pytest.fixture
def both_settings():
    """Conventional and generalised rows, under names that are hard on LaTeX."""
    rows = [
        ("", "accuracy over classes", "Reg P&N Dice", [50, 52]),
        ("", "accuracy over classes", "[13] 5%_a^b <#~\\{$>", [60, 60]),
        ("", "precision", "Reg P&N Dice", [1, 1]),
        ("generalized", "seen", "Reg P&N Dice", [30, 30]),
        ("generalized", "harmonic mean", "Reg P&N Dice", [9.04]),
        ("generalized", "harmonic mean", "[13] 5%_a^b <#~\\{$>", [8.96]),
    ]
    results = pd.DataFrame(rows, columns=["condition", "metric", "method", "value"]).explode("value")
    return results.astype({"value": float}).assign(dataset="a_b", transductive=results["method"] == "Reg P&N Dice")


def test_a_papers_table_has_two_header_rows_and_the_best_in_bold(both_settings):
    header, body = latex_table(both_settings).split("\\toprule\n")[1].split("\\midrule\n")
    assert header.splitlines() == [
        r" & conventional & \multicolumn{2}{c}{generalized} \\",
        r" & accuracy over classes & seen & harmonic mean \\",
    ]
    first, second = (line.removesuffix(r" \\").split(" & ") for line in body.splitlines()[:2])
    assert first == [r"Reg P\&N Dice $^\dagger$", r"51.0 $\pm$ 1.4", r"\textbf{30.0 $\pm$ 0.0}", r"\textbf{9.0}"]
    assert second[1:] == [r"\textbf{60.0 $\pm$ 0.0}", "--", r"\textbf{9.0}"]


def test_the_lowest_error_is_the_best_and_a_wrong_metric_is_refused():
    errors = pd.DataFrame({"method": ["a", "b"], "metric": "calibration error", "value": [2.0, 5.0]})
    assert "a & \\textbf{2.0} \\\\\nb & 5.0" in latex_table(errors, "calibration error")
    with pytest.raises(ValueError, match="results have: calibration error"):
        latex_table(errors)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_a_papers_table_compiles(both_settings, tmp_path):
    start, end = r"\documentclass{article}\usepackage{booktabs}\begin{document}", r"\end{document}"
    (tmp_path / "paper.tex").write_text(start + latex_table(both_settings) + end, "ascii")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "paper.pdf").exists()


def test_each_seed_draws_a_random_split(recognition_data):
    results = evaluate({"ours": Regression()}, recognition_data, "random", seeds=[0, 1])
    unseen = pick(results, None).groupby("seed")["item"].agg(frozenset)
    assert unseen.map(len).tolist() == [8, 8] and unseen[0] != unseen[1]


def test_ones_own_vectors_are_kept_when_the_split_changes():
    plain = read("scenes", "recognition")
    X = plain.attributes.loc[plain.y].to_numpy()  # vectors from which any split is named without a mistake
    data = load("scenes", "recognition", features=X)

    class Nearest(Regression):
        def decision_function(self, X):
            return -np.square(X[:, None] - self.unseen_.to_numpy()).sum(axis=2)

    results = evaluate({"nearest": Nearest()}, data, "random", seeds=[1, 2])
    assert set(results["features"]) == {"given"} and (pick(results, metric="precision")["value"] == 100).all()
    assert pick(results, None).groupby("seed")["item"].agg(frozenset).nunique() == 2


def test_any_method_is_refitted_for_each_trial(recognition_data):
    results = zslcore.RecognitionProtocol(recognition_data).evaluate({"guess": Guesser()}, trials=3)
    assert pick(results, metric="retrieval mAP")["value"].nunique() == 3


def test_tagging_passes_its_seed_on(tagging_data):
    results = evaluate({"guess": Guesser()}, tagging_data, "L1O", seeds=[0, 1])  # L1O's folds ignore the seed
    assert pick(results)["value"].nunique() == 2


def test_a_method_that_leaves_something_out_is_refused(tagging_data, recognition_data):
    for data, split in [(tagging_data, "ZS50"), (recognition_data, None)]:
        with pytest.raises(ValueError, match="Guesser gives no score to '"):
            evaluate({"guess": Guesser(dropped=1)}, data, split)


@pytest.mark.parametrize(
    ("methods", "message"),
    [({"a": Ridge()}, "no decision_function"), ({"a": Regression}, "is a class"), ([Regression()], "by name")],
)
def test_the_contract_is_stated(recognition_data, methods, message):
    with pytest.raises(ValueError, match=message):
        evaluate(methods, recognition_data)


def test_a_subclass_of_costa_is_fitted_on_every_image_and_scores_for_itself(tagging_data):
    class Reversed(COSTA):
        def fit(self, X, Y, counts):
            assert len(X) == 400 and set(self.svm.classes_) == set(Y)  # no unseen label's SVM is handed over
            return super().fit(X, Y, counts)

        def decision_function(self, X):
            return -super().decision_function(X)

    mAP = means(evaluate({"COSTA": COSTA(), "reversed": Reversed()}, tagging_data, "L1O"))["mAP"]
    assert mAP["reversed"] < 20 < 35 < mAP["COSTA"]


@pytest.mark.parametrize("name", zslcore.BASE_LEARNERS)
def test_every_base_learner_names_seen_and_unseen_classes(recognition_data, name):
    results = evaluate({name: zslcore.BASE_LEARNERS[name]()}, recognition_data, generalized=True)
    assert means(results).loc[name, ["seen", "unseen"]].min() > 15  # chance is 3


def test_the_generalised_setting_refuses_or_wraps_a_method_without_seen_classes(recognition_data):
    with pytest.raises(ValueError, match="must name seen classes too"):
        evaluate({"ours": Regression()}, recognition_data, generalized=True)
    wrapped = evaluate({"ours": zslcore.CalibratedStacking(Regression())}, recognition_data, generalized=True)
    assert means(wrapped).loc["ours", ["seen", "unseen"]].min() > 15


def test_a_generalised_method_is_scored_among_the_unseen_classes_by_default(recognition_data):
    results = evaluate({"ours": ZeroShotClassifier(generalized=True), "ESZSL": ESZSL()}, recognition_data)
    assert results["value"].notna().all() and means(results).loc["ours", "accuracy over classes"] > 70


def test_tags_and_probabilities_are_measured_beside_the_ranking(tagging_data):
    found = means(evaluate({"ours": ZeroShotTagger()}, tagging_data, "ZS50")).loc["ours"]
    assert 30 < found["F1"] <= found["F1 at the best threshold"] and found["calibration error"] < 10


def test_names_reach_only_a_fit_that_asks_for_them(recognition_data):
    class FromNames(Regression):
        def fit(self, X, y, attributes=None, text=None):
            assert attributes is None
            return super().fit(X, y, text)

    data = replace(recognition_data, text=recognition_data.attributes)
    by_names, by_attributes = evaluate({"a": FromNames()}, data, names_only=True), evaluate({"a": Regression()}, data)
    assert by_names["value"].tolist() == by_attributes["value"].tolist()
    with pytest.raises(ValueError, match="cannot work from names alone"):
        evaluate({"a": Regression()}, data, names_only=True)


def test_a_table_never_averages_different_metrics(recognition_data):
    with pytest.raises(ValueError, match="different metrics"):
        table(evaluate({"ours": Regression()}, recognition_data), columns="split")


@given(st.integers(0, 10_000))
def test_tag_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, chances = np.append(rng.integers(2, size=49), 1), rng.random(50)
    precision, recall, _ = precision_recall_curve(truth, chances.round(1))
    frequency, confidence = calibration_curve(truth, chances, n_bins=10, strategy="quantile")

    padded, values = np.c_[np.append(truth, np.nan)], np.c_[np.append(chances, 0.9)]  # one image is not annotated
    assert f1(padded, values > 0.5) == pytest.approx(f1_score(truth, chances > 0.5))
    assert best_f1(padded, values.round(1)) == pytest.approx(
        np.max(2 * precision * recall / (precision + recall + 1e-12))
    )
    assert calibration_error(padded, values) == pytest.approx(np.abs(frequency - confidence).mean())
