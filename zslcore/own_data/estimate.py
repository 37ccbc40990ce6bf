"""How well will it work? New labels cannot be scored, so known ones take turns at being new."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from zslcore.experiments.described import DescribedProtocol
from zslcore.experiments.progress import with_progress
from zslcore.experiments.recognition import ACCURACY
from zslcore.experiments.rows import COLUMNS, pick, result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.numerics import subsample
from zslcore.readers.cells import split_names
from zslcore.readers.dataset import RecognitionData, TaggingData
from zslcore.readers.new_labels import NewLabels
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.tagger.estimator import ZeroShotTagger

FEWEST = 4  # known labels or classes: some to hold out, and some to learn from
ENOUGH_CLASSES = 8
MOST_FITS = 4
MOST_IMAGES, MOST_PER_CLASS = 20_000, 100  # that the estimate uses, for tagging and for recognition


@dataclass(frozen=True, eq=False)
class Estimate:
    """Plain sentences, and the same figures as results rows."""

    text: str
    rows: pd.DataFrame


def no_estimate(reason: str) -> Estimate:
    """Say why nothing could be measured."""
    return Estimate(f"There is no estimate of the accuracy, since {reason}.", pd.DataFrame(columns=COLUMNS))


NOT_ESTIMATED = no_estimate("none was asked for")


def estimate_tagging(data: TaggingData, source: NewLabels, counts: Cooccurrence | None, seed: int) -> Estimate:
    """Score held-out images: for known labels, and for labels that are held out and described as the new ones are.

    `counts` are those of `source`.
    """
    rows = subsample(len(data.train), MOST_IMAGES, seed)
    labels, train = data.labels.iloc[rows], data.train[rows]
    usable = (labels.notna().mean() >= 0.5) & (labels[train].nunique() == 2) & (labels[~train] == 1).any()
    if usable.sum() < FEWEST:
        return no_estimate(f"that takes {FEWEST} annotated labels or more")

    regions = None if data.regions is None else data.regions[rows]
    data = replace(data, X=data.X[rows], regions=regions, labels=labels.loc[:, usable], train=train)
    annotated = TaggingProtocol(data, seed, partitions=1)
    if counts:
        protocols = _like_the_new_labels(annotated, source, counts)
    else:
        protocols = {} if data.text is None else {"a name alone": annotated.with_counts(None, "names")}

    share = [{"value": annotated.Y_test.mean().mean()}]
    results = {
        "Images in a random order": result_rows(data, share, method="Chance", split="SUB", metric="mAP", seed=seed),
        "Your known labels": annotated.evaluate_supervised("Known labels", ZeroShotTagger(include_known=True)),
    }
    for alike, protocol in protocols.items():
        held_out = protocol.evaluate({"Held-out labels": ZeroShotTagger()}, ["ZS75"])
        results[f"The same labels as if new, each from {alike}"] = held_out

    scores = pick(pd.concat(results.values(), ignore_index=True), metric="mAP")
    lines = [
        f"How well does it work? Tested on {len(annotated.Y_test):,} of your images that were set aside.",
        "The score is 100 when all the images with a label are ranked before all the others.",
        *(f"  {score:3.0f}  {what}" for what, score in zip(results, scores["value"], strict=True)),
        "On average, new labels do about as well as known ones that are treated as new.",
        "The fewer the images, the rougher these scores. Below 200, take them only as a guide.",
    ]
    return Estimate("\n".join(lines), scores)


def _like_the_new_labels(protocol: TaggingProtocol, source: NewLabels, counts: Cooccurrence) -> dict:
    """A protocol in which held-out labels get evidence as good as the new ones have, under a few words for it."""
    if source.kind in ("captions", "hit counts"):
        counts = counts.select(protocol.Y)
        is_enough = np.mean(counts.singles > 0) > 0.5  # so that a fold leaves known labels that are mentioned
        return {f"the same {source.kind}": protocol.with_counts(counts, source.kind)} if is_enough else {}

    # A few counts say about as much as a line of three labels.
    length = median_high([len(split_names(line)) for line in source.lines.values()] or [3])
    described = DescribedProtocol(protocol.data, protocol.seed, partitions=1, n_for=length, n_against=0)
    return {f"a line that names {length} of the others, well chosen": described}


def estimate_recognition(data: RecognitionData, fit: Callable, n_new: int, generalized: bool, seed: int) -> Estimate:
    """Hold out every known class once, and give the range in which the accuracy on `n_new` other classes should lie.

    `fit(rows, classes)` fits the job's classifier.
    """
    images = pd.DataFrame({"y": data.y, "copy_of": data.groups}).query("y != ''")
    if data.groups is not None:  # a copy of a training image is no test
        images = images.drop_duplicates("copy_of")
    y = images.sample(frac=1, random_state=seed).groupby("y").head(MOST_PER_CLASS).y
    classes = np.random.default_rng(seed).permutation(np.unique(y))
    n_classes = len(classes)
    if n_classes < FEWEST:
        return no_estimate(f"that takes images of {FEWEST} known classes or more, and there are {n_classes}")

    # As many classes compete as in the user's own job, so long as half of them remain to learn from.
    n_rivals = np.clip(n_new, 2, n_classes // 2)
    groups = pd.Series(np.arange(n_classes) % (n_classes // n_rivals), classes)
    folds = [fold for _, fold in groups.groupby(groups % MOST_FITS)]
    trials = [_trial(data.X, y, fit, fold, generalized) for fold in with_progress(folds, "Held-out classes")]
    right = pd.concat(trials).groupby(["held_out", "y"]).right.mean()
    low, high = _accuracy_range(right[True], max(n_new, 1))

    figures = right.groupby("held_out").mean().rename({True: "Held-out classes", False: "Known classes"})
    lines = [
        f"How well does it work? Your {n_classes} known classes took turns at being new, {n_rivals} at a time.",
        *(f"{what}: {share:.0%} named rightly." for what, share in figures.items()),
        f"For new classes like these, expect between {low:.0%} and {high:.0%}.",
    ]
    if n_classes < (needed := max(ENOUGH_CLASSES, 2 * n_new)):
        lines.append(f"But the known classes are too few to tell: that takes {needed}. The truth may lie outside this.")

    figures = {**figures, "Low end of the range": low, "High end of the range": high}
    records = [{"method": method, "value": value} for method, value in figures.items()]
    about = {"split": "each class in turn", "condition": "generalized" * generalized, "metric": ACCURACY, "seed": seed}
    return Estimate("\n".join(lines), result_rows(data, records, transductive=True, **about))


def _trial(X: np.ndarray, y: pd.Series, fit: Callable, groups: pd.Series, generalized: bool) -> pd.DataFrame:
    """Hold out the classes that have a group, and mark each tested image. "None of these" counts as wrong.

    `y` has the class of some rows of X, in a random order.
    """
    held_out = y.isin(groups.index)
    tested = held_out | (generalized & (y.groupby(y).cumcount() % 5 == 4))
    truth = y[tested]
    model = fit(y.index[~tested], np.unique(y))
    answers = model.classify(X[truth.index])

    # One fit serves several groups, so a held-out image is kept from the classes of the other groups.
    elsewhere = (
        np.abs(np.subtract.outer(groups.reindex(truth).to_numpy(), groups.reindex(model.classes_).to_numpy())) > 0
    )
    named = model.classes_[np.where(elsewhere, -np.inf, answers.log_proba).argmax(axis=1)]
    return pd.DataFrame({"y": truth, "held_out": held_out[tested], "right": (truth == named) & ~answers.unknown})


def _accuracy_range(by_class: Any, n_new: int) -> np.ndarray:
    """Student's 90% prediction interval for the mean accuracy of `n_new` further classes.

    The spread also counts one class that is always right and one that never is, as Laplace's rule would.
    Otherwise a few easy classes would promise exactly 100%.
    """
    n = len(by_class)
    spread = np.std([*by_class, 0, 1], ddof=1) * np.sqrt(1 / n_new + 1 / n)
    return np.clip(stats.t.interval(0.9, n - 1, by_class.mean(), spread), 0, 1)
