"""A verdict on each of the papers' claims, computed from the tables that notebook 6 shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import pandas as pd

from zslcore.course.lineups import BASE_LEARNERS
from zslcore.course.tables import SUPERVISED, costa_map, costa_rows, quoted_rows, sp_zsr_means
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import means, pick

VERDICTS = {True: "✓ held", False: "✗ did not hold", None: "– not testable"}
FROM_PIXELS = ["CUB photos", "UC Merced", "MiniPlaces"]
PAPERS_ROWS = ["JLSE + SP-ZSR", "BL-ZSL + SP-ZSR"]


@dataclass(frozen=True)
class Claim:
    """What a paper says, and what the recorded results say to it.

    Attributes
    ----------
    text : str
    holds : bool or None
        None when it cannot be tested.
    evidence : str
        The figures, with their unit and their data set.
    section : str
        The anchor in notebook 6 of the table that they come from.
    """

    text: str
    holds: bool | None
    evidence: str
    section: str

    @property
    def verdict(self) -> str:
        """A mark and a few words."""
        return VERDICTS[None if self.holds is None else bool(self.holds)]


def claims(paper: str) -> list[Claim]:
    """The claims of "COSTA" or of "SP-ZSR"."""
    parts = {"COSTA": [_costa_table, _costa_labels, _costa_few_shot], "SP-ZSR": [_table_1, _tables_2_and_3, _ablations]}
    return [claim for part in parts[paper] for claim in part()]


def verdicts(paper: str) -> pd.DataFrame:
    """The claims of "COSTA" or of "SP-ZSR", each with its verdict and the evidence."""
    rows = [(claim.verdict, claim.text, claim.evidence) for claim in claims(paper)]
    return pd.DataFrame(rows, range(1, len(rows) + 1), ["verdict", "claim", "evidence"])


def summary(paper: str) -> str:
    """As HTML: how many of a paper's claims held, and each claim with a link to its evidence."""
    found = claims(paper)
    held, failed, untested = (sum(claim.verdict == words for claim in found) for words in VERDICTS.values())
    heading = f"{paper}: {held} of {held + failed} testable claims held. {untested} more could not be tested."

    items = (f'<li>{c.verdict[0]} <a href="#{c.section}">{escape(c.text)}</a></li>' for c in found)
    return f"<p><strong>{heading}</strong></p><ol>{''.join(items)}</ol>"


def _each(values: pd.Series, form: str = "+.1f") -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def _costa_table() -> Iterator[Claim]:
    own, outside = (costa_map(counts).xs("ZS75", level="split") for counts in ("ground truth", "captions"))
    dice, best = own["Dice"], own["Reg P&N Dice"]

    gaps = {
        "Dice weights beat binarised attributes.": dice - own["Attributes (binary)"],
        "Negative co-occurrences without regression are worse than plain Dice.": dice - own["P&N Dice"],
        "Reg P&N beats Dice, with a weight per classifier and kind (our reading).": best - dice,
        "Reg P&N beats Dice, with a weight per classifier (the text's reading).": own["Reg P&N Dice (shared)"] - dice,
    }
    for text, gap in gaps.items():
        yield Claim(text, (gap > 0).all(), f"Lead in mAP points under ZS75: {_each(gap)}", "costa-table")

    kept = best / own[SUPERVISED]
    yield Claim(
        "With a quarter of the labels unseen, COSTA keeps 76% of the supervised mAP.",
        (kept >= 0.76).all(),
        f"Share of the supervised mAP: {_each(kept, '.0%')}",
        "costa-table",
    )

    chance = pick(costa_rows(), None, metric="prevalence").groupby("data")["value"].mean()[dice.index]
    yield Claim(
        "Outside counts are useful, though worse than true ones. Captions stand in for the web.",
        ((chance < outside["Dice"]) & (outside["Dice"] < dice)).all(),
        f"Dice's mAP (%) under ZS75, from captions: {_each(outside['Dice'], '.1f')}. Chance: {_each(chance, '.1f')}",
        "costa-outside",
    )
    yield Claim("Flickr's hit counts beat Yahoo's.", None, "The counts of 2014 cannot be had.", "costa-outside")
    yield Claim(
        "The figures on H-SUN, iCLEF10 and CUB-Att.",
        None,
        "Their images were not at hand. SUN09 has H-SUN's labels, but no pixels.",
        "costa-table",
    )


def _costa_labels() -> Iterator[Claim]:
    ap = pick(costa_rows(), None, metric="AP").pivot_table("value", ["data", "item"], "method", sort=False)
    lead = ap["Reg P&N Dice"] - ap[SUPERVISED]

    margins = {"On some labels COSTA beats the supervised SVM.": 0, "Some of those wins are by over 5 points.": 5}
    for text, margin in margins.items():
        wins = (lead > margin).groupby("data", sort=False).sum()
        evidence = f"Labels won under ZS75 by over {margin} AP points: {_each(wins, 'd')}"
        yield Claim(text, (wins > 0).all(), evidence, "costa-labels")


def _costa_few_shot() -> Iterator[Claim]:
    curves = means(recorded("few_shot"), "condition", "method").loc[["1 positives", "8 positives", "all positives"]]
    curves.index = ["one positive", "eight", "all"]
    gain, outside_gain = (curves[prior] - curves["No prior"] for prior in ("Prior", "Outside prior"))

    yield Claim(
        "The prior helps few-shot learning, and most with the fewest positives.",
        gain["one positive"] > gain["eight"] > max(gain["all"], 0),
        f"Gain in mAP points on MiniPlaces: {_each(gain)}",
        "costa-few-shot",
    )
    yield Claim(
        "A prior from outside counts helps with very few positives.",
        outside_gain["one positive"] > 0,
        f"Gain in mAP points on MiniPlaces: {_each(outside_gain)}",
        "costa-few-shot",
    )


def _table_1() -> Iterator[Claim]:
    accuracy = sp_zsr_means()
    cub, best = accuracy["CUB"], accuracy.loc[PAPERS_ROWS].max()

    def claim(text: str, holds: bool, what: str, points: pd.Series) -> Claim:
        return Claim(text, holds, f"{what}, in points of accuracy over images: {_each(points)}", "table-1")

    def leads(text: str, what: str, points: pd.Series, by: float = 0) -> Claim:
        return claim(text, (points > by).all(), what, points)

    def gap(method: str, other: str) -> pd.Series:
        return (accuracy.loc[method] - accuracy.loc[other])[["CUB"]]

    quoted = pick(quoted_rows("SP-ZSR"), table="Table 1", dataset="CUB").set_index("method")["value"]
    margins = cub[quoted.index] - quoted
    yield leads("Table 1's accuracies on CUB are reached, on stronger features.", "Ours less quoted on CUB", margins)

    for rival, authors in {"KodirovUDA": "Kodirov et al.", "MultiViewPropagation": "Fu et al."}.items():
        lead, what = best - accuracy.loc[rival], "Lead of the better of JLSE + SP-ZSR and BL-ZSL + SP-ZSR"
        yield leads(f"SP-ZSR beats {authors} on CUB.", what, lead[["CUB", "CUB proposed"]])
        yield leads(f"SP-ZSR beats {authors} from pixels too.", what, lead[FROM_PIXELS])

    for data in accuracy.columns:
        gains = pd.Series({b: accuracy.loc[f"{b} + SP-ZSR", data] - accuracy.loc[b, data] for b in BASE_LEARNERS})
        yield leads(f"SP-ZSR improves any base learner, on {data}.", f"Gain on {data}", gains)

    yield leads("It gains over 10 points on JLSE.", "Gain", gap("JLSE + SP-ZSR", "JLSE"), by=10)
    yield leads("Label propagation improves JLSE.", "Gain", gap("JLSE + LNP", "JLSE"))
    yield leads("SP-ZSR beats label propagation on JLSE.", "Lead", gap("JLSE + SP-ZSR", "JLSE + LNP"))
    yield leads("Unseen classes cluster: an SVM is over 10 points above JLSE.", "Lead", gap(SUPERVISED, "JLSE"), by=10)

    simplified = pd.Series({row: cub[f"{row} (simplified)"] - cub[row] for row in PAPERS_ROWS})
    yield leads("The simplified algorithm is within 3 points of the complete one.", "Change on CUB", simplified, by=-3)

    apart = gap(*PAPERS_ROWS)
    yield claim("JLSE and BL-ZSL end within 3 points under SP-ZSR.", abs(apart["CUB"]) < 3, "JLSE's lead", apart)
    yield Claim(
        "The averages over aP&Y, AwA, CUB and SUN.",
        None,
        "Only CUB was at hand. The readers for the others are included.",
        "table-1",
    )


def _tables_2_and_3() -> Iterator[Claim]:
    def gain(metric: str) -> float:
        on_cub = sp_zsr_means(metric)["CUB"]
        return on_cub["JLSE + SP-ZSR"] - on_cub["JLSE"]

    precision, recall, retrieval = map(gain, ["precision", "accuracy over classes", "retrieval mAP"])
    what = "JLSE's gain on CUB, in points"
    yield Claim(
        "Precision rises by 5.10 points and recall by 9.04.",
        precision >= 5.10 and recall >= 9.04,
        f"{what}: precision {precision:+.1f}, recall {recall:+.1f}",
        "tables-2-and-3",
    )
    yield Claim(
        "Retrieval gains more than recognition does.",
        retrieval > recall,
        f"{what}: retrieval mAP {retrieval:+.1f}, recall {recall:+.1f}",
        "tables-2-and-3",
    )


def _ablations() -> Iterator[Claim]:
    accuracy = recorded("sp_zsr_variants").groupby("condition")["value"].mean()
    steps = accuracy[["n_iter=0", "n_iter=1", "n_iter=5", "n_iter=20"]]
    yield Claim(
        "Very few iterations are enough: 5 are within a point of 20.",
        steps["n_iter=5"] > steps["n_iter=20"] - 1,
        f"BL-ZSL + SP-ZSR's accuracy over classes (%) on CUB: {_each(steps, '.1f')}",
        "ablations",
    )
