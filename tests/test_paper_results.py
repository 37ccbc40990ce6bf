"""The recorded studies of the two papers, their tables and their verdicts agree."""

import re

import pandas as pd
import pytest

from zslcore import pick, table
from zslcore.course import tables
from zslcore.course.chapters import find_chapter
from zslcore.course.claims import Claim, claims


@pytest.mark.parametrize(("paper", "rows"), [("COSTA", tables.costa_rows), ("SP-ZSR", tables.sp_zsr_rows)])
def test_every_quoted_method_is_measured_on_every_data_set_or_has_a_reason(paper, rows):
    wanted = set(tables.quoted_rows(paper)["method"]) - set(tables.NOT_MEASURED)
    measured = rows().groupby("data", dropna=False)["method"].agg(set)
    assert len(measured) == len(tables.TAGGING_DATA if paper == "COSTA" else tables.RECOGNITION_DATA)
    assert all(wanted <= methods for methods in measured)


def test_the_rows_of_single_classes_average_to_the_summaries():
    rows = tables.sp_zsr_rows()
    for by_class, summary in {
        "precision": "precision",
        "recall": "accuracy over classes",
        "AP": "retrieval mAP",
    }.items():
        classes = pick(rows, None, metric=by_class).groupby(["data", "method"])["value"].mean()
        trials = pick(rows, metric=summary).groupby(["data", "method"])["value"].mean()
        assert classes.to_numpy() == pytest.approx(trials[classes.index].to_numpy(), abs=0.02)


def test_the_verdict_on_tables_2_and_3_is_the_difference_of_their_cells():
    rows = pick(tables.sp_zsr_rows(), None, data="CUB", metric=["precision", "recall", "AP"])
    cells = table(rows, "method", "metric").map(lambda text: float(text.split()[0]))
    gain = (cells.loc["JLSE + SP-ZSR †"] - cells.loc["JLSE"]).rename({"AP": "retrieval mAP"})
    evidence = " ".join(claim.evidence for claim in claims("SP-ZSR") if claim.section == "tables-2-and-3")
    assert all(f"{metric} {points:+.1f}" in evidence for metric, points in gain.items())


@pytest.mark.parametrize("paper", ["COSTA", "SP-ZSR"])
def test_each_claim_links_to_a_section_and_its_evidence_has_no_gap(paper):
    anchors = re.findall(r'<a id=\\"([\w-]+)\\">', find_chapter("06").path.read_text("utf-8"))
    for claim in claims(paper):
        assert claim.section in anchors and "nan" not in claim.evidence
        assert claim.holds is None or re.search("CUB|MiniPlaces|UC Merced", claim.evidence)


@pytest.mark.parametrize(
    ("holds", "verdict"),
    [([1, 1, 1], "✓ Held"), ([1, 0, 1], "◐ Held on 2 of 3 data sets"), ([0, 0, 0], "✗ Did not hold")],
)
def test_a_verdict_counts_the_data_sets(holds, verdict):
    assert Claim("It works.", pd.Series(holds) > 0, "", "").verdict == verdict
