"""A verdict on each of the papers' claims, computed from the recorded results."""

import pandas as pd

from zslcore.course.lineups import BASE_LEARNERS
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import pick

Claim = tuple[str, bool | None, str]  # what the paper says, whether it holds (None: untestable), and why


def verdicts(paper: str) -> pd.DataFrame:
    """The claims of "COSTA" or "SP-ZSR", each with its verdict and the evidence."""
    words = {True: "reproduced", False: "not reproduced", None: "not testable with the data at hand"}
    claims = {"COSTA": _costa, "SP-ZSR": _sp_zsr}[paper]()
    rows = [(claim, words[None if holds is None else bool(holds)], why) for claim, holds, why in claims]
    return pd.DataFrame(rows, range(1, len(rows) + 1), ["claim", "verdict", "evidence"])


def _each(values: pd.Series, form: str = "+.1f") -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def _costa() -> list[Claim]:
    results = pick(recorded("costa"), None), pick(recorded("costa"))
    by_label, summary = (rows[rows["features"] != "deep"] for rows in results)
    own = pick(summary, condition="ground truth", split=["ZS75", "SUB"]).pivot_table("value", "dataset", "method")
    best, dice = own["Reg P&N Dice"], own["Dice"]
    ap = pick(by_label, None, metric="AP").pivot_table("value", ["dataset", "item"], "method")
    wins, large_wins = ((ap["Reg P&N Dice"] - ap["Supervised SVM"] > by).groupby("dataset").sum() for by in (0, 5))
    chance = pick(by_label, None, metric="prevalence").groupby("dataset")["value"].mean()
    outside = pick(summary, condition="captions", split="ZS75", method="Dice").set_index("dataset")["value"]
    shots = (
        recorded("few_shot")
        .pivot_table("value", "condition", "method")
        .loc[["1 positives", "8 positives", "all positives"]]
    )
    gain, outside_gain = (shots[prior] - shots["No prior"] for prior in ("Prior", "Outside prior"))

    def beats(claim: str, gap: pd.Series) -> Claim:
        return claim, (gap > 0).all(), f"ZS75 mAP gap: {_each(gap)}"

    return [
        beats("Dice weights beat binarised attributes.", dice - own["Attributes (binary)"]),
        beats("Negative co-occurrences without regression are worse than plain Dice.", dice - own["P&N Dice"]),
        beats("Reg P&N beats Dice, with a weight per classifier and kind (our reading).", best - dice),
        beats(
            "Reg P&N beats Dice, with a weight per classifier (the text's reading).",
            own["Reg P&N Dice (shared)"] - dice,
        ),
        (
            "With a quarter of the labels unseen, COSTA keeps 76% of the supervised mAP.",
            (best >= 0.76 * own["Supervised SVM"]).all(),
            _each(best / own["Supervised SVM"], ".0%"),
        ),
        (
            "On some labels COSTA beats the supervised SVM.",
            (wins > 0).all(),
            f"labels: {_each(wins, 'd')}",
        ),
        ("On each data set, some of those wins are by over 5 points.", (large_wins > 0).all(), _each(large_wins, "d")),
        (
            "The prior helps few-shot learning, and most with the fewest positives.",
            gain.iloc[0] > gain.iloc[1] > max(gain.iloc[2], 0),
            f"MiniPlaces mAP gain: {_each(gain)}",
        ),
        (
            "Outside counts are useful, though worse than true ones. Captions stand in for the web.",
            ((chance < outside) & (outside < dice)).all(),
            f"Dice mAP: {_each(outside, '.1f')}; chance: {_each(chance, '.1f')}",
        ),
        (
            "A prior from outside counts helps with very few positives.",
            outside_gain.iloc[0] > 0,
            f"mAP gain: {_each(outside_gain)}",
        ),
        (
            "Flickr's hit counts beat Yahoo's web and image counts.",
            None,
            "Yahoo's counts cannot be had, and no Flickr run is recorded.",
        ),
        (
            "The figures on H-SUN, iCLEF10 and CUB-Att.",
            None,
            "Their images were not at hand. sun09 has H-SUN's labels, but no pixels.",
        ),
    ]


def _sp_zsr() -> list[Claim]:
    ours = pick(recorded("sp_zsr.cub_standard")).pivot_table("value", "method", "metric")
    accuracy = ours["accuracy over images"]
    quoted = recorded("papers").query("dataset == 'CUB' and table == 'Table 1'").set_index("method")["value"]
    margin = (accuracy - quoted).dropna()
    gains = pd.Series({base: accuracy[f"{base} + SP-ZSR"] - accuracy[base] for base in BASE_LEARNERS})
    over_lnp = pd.Series({base: accuracy[f"{base} + SP-ZSR"] - accuracy[f"{base} + LNP"] for base in BASE_LEARNERS})
    simple = pd.Series(
        {b: accuracy[f"{b} + SP-ZSR (simplified)"] - accuracy[f"{b} + SP-ZSR"] for b in ("BL-ZSL", "JLSE")}
    )
    jlse = ours.loc["JLSE + SP-ZSR"] - ours.loc["JLSE"]
    skewed = (
        pick(recorded("sp_zsr"), dataset="miniplaces", metric="accuracy over images").groupby("method")["value"].mean()
    )
    skewed_gains = pd.Series({base: skewed[f"{base} + SP-ZSR"] - skewed[base] for base in BASE_LEARNERS})
    steps = pick(recorded("sp_zsr_variants")).groupby("condition")["value"].mean()
    return [
        (
            "Table 1's accuracies on CUB are reached (on our features, which are stronger).",
            (margin >= 0).all(),
            f"ours less quoted: {_each(margin)}",
        ),
        ("SP-ZSR improves any base learner: on CUB.", (gains > 0).all(), _each(gains)),
        (
            "SP-ZSR improves any base learner: on MiniPlaces' small, skewed batches.",
            (skewed_gains > 0).all(),
            _each(skewed_gains),
        ),
        ("It gains over 10 points on JLSE.", gains["JLSE"] > 10, f"{gains['JLSE']:+.1f}"),
        (
            "Label propagation improves JLSE.",
            accuracy["JLSE + LNP"] > accuracy["JLSE"],
            f"{accuracy['JLSE + LNP'] - accuracy['JLSE']:+.1f}",
        ),
        ("SP-ZSR beats label propagation on JLSE.", over_lnp["JLSE"] > 0, f"SP-ZSR less LNP: {_each(over_lnp)}"),
        (
            "The simplified algorithm does about as well as the complete one (within 3 points).",
            (simple > -3).all(),
            _each(simple),
        ),
        (
            "Very few iterations are enough (5 are within a point of 20).",
            steps["n_iter=5"] > steps["n_iter=20"] - 1,
            _each(steps[["n_iter=0", "n_iter=1", "n_iter=5", "n_iter=20"]], ".1f"),
        ),
        (
            "Precision rises by 5.10 points and recall by 9.04.",
            jlse["precision"] >= 5.10 and jlse["accuracy over classes"] >= 9.04,
            f"JLSE: precision {jlse['precision']:+.1f}, recall {jlse['accuracy over classes']:+.1f}",
        ),
        (
            "Retrieval gains more than recognition does.",
            jlse["retrieval mAP"] > gains["JLSE"],
            f"JLSE: mAP {jlse['retrieval mAP']:+.1f}, accuracy {gains['JLSE']:+.1f}",
        ),
        (
            "JLSE and BL-ZSL end up alike under SP-ZSR (within 3 points).",
            abs(accuracy["JLSE + SP-ZSR"] - accuracy["BL-ZSL + SP-ZSR"]) < 3,
            _each(accuracy[["JLSE + SP-ZSR", "BL-ZSL + SP-ZSR"]], ".1f"),
        ),
        (
            "Unseen classes cluster: an SVM trained on half of them is far above zero-shot.",
            accuracy["Supervised SVM"] > accuracy["JLSE"] + 10,
            _each(accuracy[["Supervised SVM", "JLSE"]], ".1f"),
        ),
        ("It beats Fu et al. and Kodirov et al.", None, "Their rows are quoted, on other features."),
        (
            "The averages over aP&Y, AwA, CUB and SUN.",
            None,
            "Only CUB was at hand. The readers for the others are included.",
        ),
    ]
