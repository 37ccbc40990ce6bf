"""A verdict on each of the papers' claims, computed from the tables that notebook 6 shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from zslcore.course.lineups import BASE_LEARNERS
from zslcore.course.tables import SUPERVISED, costa_map, costa_rows, quoted_rows, sp_zsr_rows
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import means, pick

PAPERS_ROWS = ["JLSE + SP-ZSR", "BL-ZSL + SP-ZSR"]


@dataclass(frozen=True)
class Claim:
    """What a paper says, and what the recorded results say to it.

    Attributes
    ----------
    text : str
    holds : bool, Series of bool or None
        A Series has an entry for each case that was tried. None means that the claim cannot be tested.
    evidence : str
        The figures, with their unit and their data set.
    section : str
        The anchor in notebook 6 of the table that they come from.
    cases : str
        What the entries of `holds` are.
    """

    text: str
    holds: Any
    evidence: str
    section: str
    cases: str = "data sets"

    @property
    def verdict(self) -> str:
        """A mark and a few words."""
        if self.holds is None:
            return "– Not testable"
        if np.all(self.holds):
            return "✓ Held"
        if np.any(self.holds):
            return f"◐ Held on {sum(self.holds)} of {len(self.holds)} {self.cases}"
        return "✗ Did not hold"


def claims(paper: str) -> list[Claim]:
    """The claims of "COSTA" or of "SP-ZSR"."""
    if paper == "COSTA":
        return [*_costa_table(), *_costa_labels(), *_costa_few_shot()]
    return [*_table_1(), *_tables_2_and_3(), *_ablations()]


def verdicts(paper: str) -> str:
    """As HTML: how many of a paper's claims held, and each claim with its verdict and a link to its evidence."""
    found = claims(paper)
    marks = [claim.verdict[0] for claim in found]
    held, partly, failed, untested = map(marks.count, "✓◐✗–")
    count = f"{held} claims held, {partly} held in part, {failed} did not hold, and {untested} could not be tested."

    items = "".join(
        f'<li><a href="#{claim.section}">{escape(claim.text)}</a> <strong>{claim.verdict}.</strong>'
        f"<br><small>{escape(claim.evidence)}</small></li>"
        for claim in found
    )
    return f"<p><strong>{paper}: {count}</strong></p><ol>{items}</ol>"


def _each(values: pd.Series, form: str = "+.1f") -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def _costa_table() -> Iterator[Claim]:
    own = costa_map().xs("ZS75", level="split")
    dice, best = own["Dice"], own["Reg P&N Dice"]

    gaps = {
        "Dice weights beat binarised attributes.": dice - own["Attributes (binary)"],
        "Plain Dice beats negative co-occurrences without regression.": dice - own["P&N Dice"],
        "Reg P&N beats Dice, with a weight per classifier and kind (our reading).": best - dice,
        "Reg P&N beats Dice, with a weight per classifier (the text's reading).": own["Reg P&N Dice (shared)"] - dice,
    }
    for text, gap in gaps.items():
        yield Claim(text, gap > 0, f"Lead in mAP points under ZS75: {_each(gap)}", "costa-table")

    kept = best / own[SUPERVISED]
    yield Claim(
        "With a quarter of the labels unseen, COSTA keeps 76% of the supervised mAP.",
        kept >= 0.76,
        f"Share of the supervised mAP: {_each(kept, '.0%')}",
        "costa-table",
    )

    outside = costa_map("captions").xs("ZS75", level="split")["Dice"]
    chance = pick(costa_rows(), None, metric="prevalence").groupby("data", sort=False)["value"].mean()
    yield Claim(
        "Outside counts are useful, though worse than true ones. Captions stand in for the web.",
        outside.between(chance, dice, "neither"),
        f"Dice's mAP (%) under ZS75, from captions: {_each(outside, '.1f')}. Chance: {_each(chance, '.1f')}",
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
        yield Claim(text, wins > 0, evidence, "costa-labels")


def _costa_few_shot() -> Iterator[Claim]:
    curves = means(recorded("few_shot"), "condition", "method").loc[["1 positives", "8 positives", "all positives"]]
    curves.index = ["one positive", "eight", "all"]
    gain, outside_gain = (curves[prior] - curves["No prior"] for prior in ("Prior", "Outside prior"))
    at_one, at_eight, at_all = gain

    yield Claim(
        "The prior helps few-shot learning, and most with the fewest positives.",
        at_one > at_eight > max(at_all, 0),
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
    accuracy = means(pick(sp_zsr_rows(), metric="accuracy over images"), "method", "data")
    cub, best = accuracy["CUB"], accuracy.loc[PAPERS_ROWS].max()

    def leads(text: str, what: str, points: pd.Series, cases: str, by: float = 0) -> Claim:
        evidence = f"{what}, in points of accuracy over images: {_each(points)}"
        return Claim(text, points > by, evidence, "table-1", cases)

    quoted = pick(quoted_rows("SP-ZSR"), table="Table 1", dataset="CUB").set_index("method")["value"]
    reached = "Table 1's accuracies on CUB are reached, on stronger features."
    yield leads(reached, "Measured minus quoted on CUB", cub[quoted.index] - quoted, "methods")

    for rival, authors in {"KodirovUDA": "Kodirov et al.", "MultiViewPropagation": "Fu et al."}.items():
        what = "Lead of the better of JLSE + SP-ZSR and BL-ZSL + SP-ZSR"
        yield leads(f"SP-ZSR beats {authors}", what, best - accuracy.loc[rival], "data sets")

    for data, column in accuracy.items():
        gains = pd.Series({base: column[f"{base} + SP-ZSR"] - column[base] for base in BASE_LEARNERS})
        yield leads(f"SP-ZSR improves any base learner, on {data}.", f"Gain on {data}", gains, "base learners")

    for text, method, other, by in [
        ("SP-ZSR improves JLSE by over 10 points.", "JLSE + SP-ZSR", "JLSE", 10),
        ("Label propagation improves JLSE.", "JLSE + LNP", "JLSE", 0),
        ("SP-ZSR beats label propagation on JLSE.", "JLSE + SP-ZSR", "JLSE + LNP", 0),
        ("Unseen classes cluster: an SVM is over 10 points above JLSE.", SUPERVISED, "JLSE", 10),
    ]:
        gap = cub[method] - cub[other]
        yield Claim(text, gap > by, f"Lead on CUB, in points of accuracy over images: {gap:+.1f}", "table-1")

    simplified = pd.Series({row: cub[f"{row} (simplified)"] - cub[row] for row in PAPERS_ROWS})
    close = "The simplified algorithm is within 3 points of the complete one."
    yield leads(close, "Change on CUB", simplified, "base learners", by=-3)

    apart = cub["JLSE + SP-ZSR"] - cub["BL-ZSL + SP-ZSR"]
    evidence = f"JLSE's lead on CUB, in points of accuracy over images: {apart:+.1f}"
    yield Claim("With SP-ZSR, JLSE and BL-ZSL are within 3 points of each other.", -3 < apart < 3, evidence, "table-1")
    yield Claim(
        "The averages over aP&Y, AwA, CUB and SUN.",
        None,
        "Only CUB was at hand. The readers for the others are included.",
        "table-1",
    )


def _tables_2_and_3() -> Iterator[Claim]:
    on_cub = means(pick(sp_zsr_rows(), None, data="CUB"), "metric", "method")
    gain = on_cub["JLSE + SP-ZSR"] - on_cub["JLSE"]
    precision, recall, retrieval = gain[["precision", "recall", "AP"]]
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
    *_, after_5, after_20 = steps
    yield Claim(
        "Very few iterations are enough: 5 are within a point of 20.",
        after_5 > after_20 - 1,
        f"BL-ZSL + SP-ZSR's accuracy over classes (%) on CUB: {_each(steps, '.1f')}",
        "ablations",
    )
