"""How well will it work? New labels cannot be scored, so known ones take turns at being new."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from zslcore.experiments.progress import with_progress
from zslcore.experiments.recognition import ACCURACY
from zslcore.experiments.rows import COLUMNS, pick, result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.numerics import subsample
from zslcore.own_data.evidence import Evidence
from zslcore.readers.dataset import RecognitionData, TaggingData
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.tagger.estimator import ZeroShotTagger

FEWEST_LABELS = 4  # a quarter of them are held out at a time
FEWEST_CLASSES = 4  # two to hold out, and two to learn from
ENOUGH_CLASSES = 8
MOST_FOLDS = 8
MOST_IMAGES, MOST_PER_CLASS = 20_000, 100  # that the estimate uses, for tagging and for recognition


@dataclass
class Estimate:
    """Plain sentences, and the same figures as results rows."""

    text: str
    rows: pd.DataFrame


def no_estimate(reason: str) -> Estimate:
    """Say why nothing could be measured."""
    return Estimate(f"There is no estimate of the accuracy, since {reason}.", pd.DataFrame(columns=COLUMNS))


def estimate_tagging(
    data: TaggingData, evidence: Evidence, counts: Cooccurrence | None, by_name: bool, seed: int
) -> Estimate:
    """Score held-out images: for known labels, and for labels that are held out and described as the new ones are.

    `counts` are the evidence's. `by_name` adds the figure for labels that have only a name.
    """
    rows = subsample(len(data.train), MOST_IMAGES, seed)
    labels, train = data.labels.iloc[rows], data.train[rows]
    usable = (labels.notna().mean() >= 0.5) & (labels[train].nunique() == 2) & (labels[~train] == 1).any()
    if usable.sum() < 2:
        return no_estimate("too few labels are annotated to test on")

    data = replace(data, X=data.X[rows], labels=labels.loc[:, usable], train=train)
    annotated = TaggingProtocol(data, seed, partitions=1)
    protocols = {}
    if counts is not None:
        protocols[evidence.alike] = evidence.protocol(data, counts, seed)
    if by_name:
        protocols["a name alone"] = annotated.with_counts(None, "names")

    share = [{"value": annotated.Y_test.mean().mean()}]
    results = {
        "Images in a random order": result_rows(data, share, method="Chance", split="SUB", metric="mAP", seed=seed),
        "Your known labels": annotated.evaluate_supervised("Known labels", ZeroShotTagger(include_known=True)),
    }
    for alike, protocol in protocols.items():
        if folds := _label_folds(protocol):
            held_out = protocol.evaluate_folds({"Held-out labels": ZeroShotTagger()}, "ZS75", folds)
            results[f"The same labels as if new, each from {alike}"] = held_out

    lines = [
        f"How well does it work? Tested on {(~train).sum():,} of your images that were set aside.",
        "The score is 100 when all the images with a label are ranked before all the others.",
        *(f"  {pick(rows, metric='mAP')['value'].item():3.0f}  {what}" for what, rows in results.items()),
    ]
    if len(results) > 2:
        lines.append("Your new labels should do about as well as those that were treated as new, on average.")
    elif protocols:
        lines.append("Too few of the known labels can be treated as new to tell how the new ones will do.")
    if (~train).sum() < 200:
        lines.append("With so few images, take these scores as a rough guide.")
    return Estimate("\n".join(lines), pick(pd.concat(results.values(), ignore_index=True), metric="mAP"))


def _label_folds(protocol: TaggingProtocol) -> list[list]:
    """The quarters of the labels that can be held out while leaving a known label that the counts mention."""
    mentioned = set(protocol.Y) - set(() if protocol.counts is None else protocol.counts.unmentioned)
    return [fold for fold in protocol.folds("ZS75") if mentioned - set(fold)] if len(mentioned) >= FEWEST_LABELS else []


def estimate_recognition(
    data: RecognitionData, filed: np.ndarray, fit: Callable, n_new: int, generalized: bool, seed: int
) -> Estimate:
    """Hold out every known class once, and give the range in which the accuracy on `n_new` other classes should lie.

    `filed` marks the rows that have a class, and `fit(rows, classes)` fits the job's classifier.
    """
    if data.groups is not None:  # a copy of a training image is no test
        filed = filed & ~pd.Series(data.groups).duplicated().to_numpy()
    classes = np.random.default_rng(seed).permutation(np.unique(data.y[filed]))
    if len(classes) < FEWEST_CLASSES:
        return no_estimate(f"that takes images of {FEWEST_CLASSES} known classes or more, and there are {len(classes)}")

    # As many classes compete as in the user's own job, so long as half of them remain to learn from.
    n_rivals = int(np.clip(n_new, 2, len(classes) // 2))
    groups = np.array_split(classes, len(classes) // n_rivals)
    folds = [groups[start::MOST_FOLDS] for start in range(min(MOST_FOLDS, len(groups)))]

    trials = [_trial(data, filed, fit, fold, generalized, seed) for fold in with_progress(folds, "Held-out classes")]
    right = pd.concat(trials).groupby(["held out", "class"])["right"].mean()
    low, high = _accuracy_range(right[True].to_numpy(), max(n_new, 1))

    among = "all your classes" if generalized else "themselves"
    figures = {"Held-out classes": right[True].mean(), "Low end of the range": low, "High end of the range": high}
    lines = [
        f"How well does it work? Each of your {len(classes)} known classes took a turn at being new.",
        f"Held-out classes, {n_rivals} at a time and told apart among {among}: {right[True].mean():.0%} named rightly.",
    ]
    if False in right.index:
        figures["Known classes"] = right[False].mean()
        lines.append(f"Known classes, on images that were set aside: {right[False].mean():.0%} named rightly.")
    if n_new and len(classes) < (needed := max(ENOUGH_CLASSES, 2 * n_new)):
        lines.append(
            f"The known classes are too few to tell how the new ones will do: that takes {needed} or more. "
            f"They suggest {low:.0%} to {high:.0%}, but the truth may lie outside that."
        )
    elif n_new:
        lines.append(f"For your new classes, expect between {low:.0%} and {high:.0%}.")

    records = [{"method": method, "value": value} for method, value in figures.items()]
    about = {"split": "each class in turn", "condition": "generalized" * generalized, "metric": ACCURACY, "seed": seed}
    return Estimate("\n".join(lines), result_rows(data, records, transductive=True, **about))


def _trial(
    data: RecognitionData, filed: np.ndarray, fit: Callable, groups: list, generalized: bool, seed: int
) -> pd.DataFrame:
    """Hold out these groups of classes in one fit, and mark each tested image. "None of these" counts as wrong."""
    y = pd.Series(data.y)
    place_in_class = y.sample(frac=1, random_state=seed).groupby(y).cumcount().sort_index().to_numpy()
    used, held_out = filed & (place_in_class < MOST_PER_CLASS), y.isin(np.concatenate(groups)).to_numpy()
    tested = used & (held_out | (generalized & (place_in_class % 5 == 4)))

    model = fit(used & ~tested, list(np.unique(data.y[filed])))
    answers, truth = model.classify(data.X[tested]), data.y[tested]

    # One fit serves several groups, so a held-out image is kept from the classes of the other groups.
    group_of = pd.Series({name: number for number, group in enumerate(groups) for name in group})
    of_image, of_class = group_of.reindex(truth).to_numpy()[:, None], group_of.reindex(model.classes_).to_numpy()
    elsewhere = np.abs(of_image - of_class) > 0
    named = model.classes_[np.where(elsewhere, -np.inf, answers.log_proba).argmax(axis=1)]
    return pd.DataFrame({"class": truth, "held out": held_out[tested], "right": (named == truth) & ~answers.unknown})


def _accuracy_range(by_class: np.ndarray, n_new: int) -> tuple[float, float]:
    """Student's 90% prediction interval for the mean accuracy of `n_new` further classes.

    The spread also counts one class that is always right and one that never is, as Laplace's rule would.
    Otherwise a few easy classes would promise exactly 100%.
    """
    spread = np.std([*by_class, 0, 1], ddof=1) * np.sqrt(1 / n_new + 1 / len(by_class))
    low, high = np.clip(stats.t.interval(0.9, len(by_class) - 1, by_class.mean(), spread), 0, 1)
    return float(low), float(high)
