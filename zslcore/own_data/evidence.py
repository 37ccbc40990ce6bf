"""Turn what the user says about new labels into counts."""

import pandas as pd

from zslcore.readers.new_labels import NewLabels
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned
from zslcore.validation import listed


@quiet_about_unmentioned()
def counts_from(source: NewLabels, Y: pd.DataFrame) -> Cooccurrence | None:
    """The counts of Y's labels and of the new ones that `source` ties to them, or None if it ties none."""
    labels = list(dict.fromkeys([*Y.columns, *source.names]))
    match source.kind:
        case "captions":
            counts = Cooccurrence.from_texts(source.texts, labels)
        case "hit counts":
            counts = Cooccurrence.from_hit_counts(source.table)
            pairs = counts.to_frame().reindex(index=labels, columns=labels, fill_value=0)
            counts = Cooccurrence(labels, pairs, counts.total)
        case "partial counts":
            known = Y.drop(columns=source.totals.index, errors="ignore")
            return Cooccurrence.from_partial_counts(source.together, source.totals, known)
        case _:
            if annotated := [label for label in source.lines if label in Y and Y[label].notna().all()]:
                raise ValueError(f"Every image is already annotated for {listed(annotated)}, so it needs no line.")
            return Cooccurrence.from_descriptions(source.lines, Y) if source.lines else None

    unmentioned = set(counts.unmentioned)
    if unmentioned.issuperset(Y) or unmentioned.issuperset(source.names):
        return None
    return counts.select(label for label in labels if label in Y or label not in unmentioned)
