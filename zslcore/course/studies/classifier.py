"""The studies of `ZeroShotClassifier`: the benchmarks, awkward batches, its ingredients, names, and unknown images."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from zslcore.course.lineups import fit_family
from zslcore.experiments.loading import load
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol, skewed, some_classes, some_images
from zslcore.experiments.rows import pick
from zslcore.metrics import class_accuracy
from zslcore.numerics import subsample
from zslcore.recognition.classifier.estimator import ZeroShotClassifier
from zslcore.recognition.classifier.mixture import Mixture, log_normal
from zslcore.recognition.classifier.prototypes import Prototypes

ADAPTED, ALONE = "ZeroShotClassifier", "ZeroShotClassifier (one at a time)"
OUR_CLASSIFIERS = {ALONE: ZeroShotClassifier(transductive=False), ADAPTED: ZeroShotClassifier()}
N_DRAWS = 20

# A kind of batch takes a random generator. It gives the data set's rows that are scored, and those that join them.
Batch = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def by_rank(rank: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A kind of batch: the class sizes fall as 60 / rank."""
    members = (rng.permutation(np.flatnonzero(rank == r)) for r in range(rank.max() + 1))
    return np.concatenate([rows[: round(60 / place)] for place, rows in enumerate(members, 1)])


BATCHES = {
    "5 to 10 classes": some_classes(5, 10),
    "25 classes": some_classes(25, 25),
    "1 class": some_classes(1, 1),
    "skewed 20:1": skewed(20),
    "sizes 60 / rank": by_rank,
    **{f"batch of {n}": some_images(n) for n in (1, 3, 10, 30, 100, 300)},
}
AMONG_UNDESCRIBED = "200 among 800 of undescribed classes"


# Each of these lacks one ingredient.


class NoWhitening(Prototypes):
    """Every direction counts alike."""

    @staticmethod
    def whitening(deviations: np.ndarray, shrinkage: float) -> np.ndarray:
        """The identity."""
        return np.eye(deviations.shape[1], dtype=np.float32)


class UnwhitenedClassifier(ZeroShotClassifier):
    """The classifier in a space that is not whitened."""

    _prototypes = NoWhitening


class CertainMeans(Mixture):
    """EM takes its means for exact."""

    def score_left_out(self, means: np.ndarray, variances: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
        """Plain distances, from which an image's own pull is still taken away."""
        kept = np.maximum(1 - self.weights.example * variances, 0.5)
        outsider = log_normal(self.points, means, np.ones_like(kept))
        member = log_normal(self.points, means, kept**2) + np.log(kept).sum(axis=1)
        return self.weights.image * (outsider + responsibilities * (member - outsider))


class SelfConfirming(Mixture):
    """An image is scored by means that it helped to make."""

    def score_left_out(self, means: np.ndarray, variances: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
        """As if no image were a member."""
        return super().score_left_out(means, variances, 0 * responsibilities)


class UnrelatedClasses(Mixture):
    """No class learns from another's move."""

    def update_means(self, responsibilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a diagonal covariance."""
        prior = replace(self.prior, covariance=np.diag(self.prior.covariance.diagonal()))
        return Mixture.update_means(replace(self, prior=prior), responsibilities)


class NoNeighbours(Mixture):
    """Neighbours need not agree."""

    @property
    def neighbors(self) -> Any:
        """Links of no weight."""
        return 0 * super().neighbors


class AnySizes(Mixture):
    """All class sizes are equally plausible."""

    def update_sizes(self, scores: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """No bias."""
        return bias


class AllDescribed(Mixture):
    """Every image is taken to be of a described class."""

    @property
    def described(self) -> np.ndarray:
        """Ones."""
        return np.ones(self.inliers.sum())


class FullTrust(Mixture):
    """EM's answer is the final one."""

    trust = 1.0


MIXTURE_ABLATIONS = {
    "Means taken as exact": CertainMeans,
    "Images confirm themselves": SelfConfirming,
    "Classes unrelated": UnrelatedClasses,
    "No neighbours": NoNeighbours,
    "No prior on sizes": AnySizes,
    "No other class": AllDescribed,
    "EM's answer alone": FullTrust,
}


def benchmark(dataset: str, split: str, features: str = "fisher", seeds: range = range(1)) -> list[pd.DataFrame]:
    """Our classifier with and without the batch, on one or more class splits."""
    results = []
    for seed in seeds:
        protocol = RecognitionProtocol(load(dataset, "recognition", features, seed, split), seed)
        models = _both(protocol.fit(ZeroShotClassifier()))
        results.append(pick(protocol.score(models)))
        if dataset == "cub" and split != "random":
            results += [protocol.reliability(models), protocol.generalized(OUR_CLASSIFIERS)]
    return results


def batches() -> list[pd.DataFrame]:
    """Awkward batches of CUB's standard split, adapted and one at a time."""
    protocol = RecognitionProtocol(load("cub", "recognition"))
    model, kinds = protocol.fit(ZeroShotClassifier()), _parts(protocol, BATCHES)
    rival = {"BL-ZSL + SP-ZSR": fit_family(protocol, "BL-ZSL")["BL-ZSL + SP-ZSR"]}
    halved, described, undescribed = _half_described(protocol)
    among_undescribed = {AMONG_UNDESCRIBED: _mixed(described, 200, undescribed, 800)}
    results = [
        _on_batches(protocol, _both(model), {"all 50 classes": _whole(protocol)}, draws=1),
        _on_batches(protocol, _both(model), kinds),
        _on_batches(protocol, rival, {kind: kinds[kind] for kind in ("5 to 10 classes", "skewed 20:1")}),
        _on_batches(protocol, _both(halved.fit(ZeroShotClassifier())), among_undescribed),
        _invariance(protocol, model),
    ]

    smaller = protocol.with_seen_test_images()
    seen, unseen = np.flatnonzero(protocol.data.train & ~smaller.data.train), np.flatnonzero(protocol.data.unseen)
    among_seen = {"200 among 800 of seen classes": _mixed(unseen, 200, seen, 800)}
    general = {
        **_parts(protocol, {"generalized, 8 unseen classes": some_classes(8, 8)}),
        "generalized, 95% seen, on the unseen": _mixed(unseen, len(seen) // 19, seen, len(seen)),
        "generalized, 95% seen, on all": lambda rng: (
            np.append(rng.permutation(unseen)[: len(seen) // 19], seen),
            seen[:0],
        ),
    }
    return results + [
        _on_batches(protocol, _both(smaller.fit(ZeroShotClassifier())), among_seen),
        _on_batches(protocol, _both(smaller.fit(ZeroShotClassifier(generalized=True))), general),
    ]


def variants() -> list[pd.DataFrame]:
    """What each ingredient is worth on CUB's standard split, on the whole batch and on three awkward kinds."""

    def models(protocol: RecognitionProtocol) -> dict:
        model = protocol.fit(ZeroShotClassifier())
        ablations = {name: _with(model, _mixture=mixture) for name, mixture in MIXTURE_ABLATIONS.items()}
        return {ADAPTED: model, "No whitening": protocol.fit(UnwhitenedClassifier()), **ablations}

    protocol = RecognitionProtocol(load("cub", "recognition"))
    halved, described, undescribed = _half_described(protocol)
    among_undescribed = {AMONG_UNDESCRIBED: _mixed(described, 200, undescribed, 800)}
    fitted, kinds = models(protocol), {kind: BATCHES[kind] for kind in ("5 to 10 classes", "sizes 60 / rank")}
    results = [
        _on_batches(protocol, fitted, {"all 50 classes": _whole(protocol)}, draws=1),
        _on_batches(protocol, fitted, _parts(protocol, kinds), draws=10),
        _on_batches(protocol, models(halved), among_undescribed, draws=10),
    ]
    return [pick(rows, metric=[ACCURACY, "confidence less accuracy"]) for rows in results]


def names(dataset: str, splits: list[tuple[str, int]]) -> list[pd.DataFrame]:
    """With SigLIP: each way to describe the classes, beside the model's own scores and two supervised learners."""
    results = []
    for split, seed in splits:
        protocol = RecognitionProtocol(load(dataset, "recognition", "siglip", seed, split), seed)
        models: dict[str, ZeroShotClassifier] = {}
        for source, model in _by_source(protocol):
            models |= {f"{source} (one at a time)": _with(model, transductive=False), source: model}
        models["SigLIP's own scores"] = models.pop("Names alone (one at a time)")

        halves = StratifiedKFold(2, shuffle=True, random_state=seed)
        learner = LinearDiscriminantAnalysis("lsqr", shrinkage=0.5)
        predicted = cross_val_predict(learner, protocol.X_test, protocol.y_test, cv=halves)
        results += [
            _on_batches(protocol, models, {"": _whole(protocol)}, draws=1).assign(seed=seed),
            protocol.rows(
                [{"value": class_accuracy(protocol.y_test, predicted)}], method="Supervised LDA", metric=ACCURACY
            ),
            pick(protocol.supervised(), metric=ACCURACY),
        ]

        if split == "standard":
            ours = {name: models[name] for name in models if name.startswith(("SigLIP", "Names alone", "Attributes,"))}
            kinds = {kind: BATCHES[kind] for kind in ("5 to 10 classes", "skewed 20:1", "batch of 100")}
            results.append(_on_batches(protocol, ours, _parts(protocol, kinds)))
    return results


def unknown() -> list[pd.DataFrame]:
    """How often `is_unknown` flags images of the described classes, and how often others."""

    def flagged(protocol: RecognitionProtocol, groups: dict[str, np.ndarray]) -> pd.DataFrame:
        records = [
            {"method": source, "condition": group, "value": model.is_unknown(X).mean()}
            for source, model in _by_source(protocol)
            for group, X in groups.items()
        ]
        return protocol.rows(records, metric="flagged as unknown")

    scenes = load("miniplaces", "tagging", "siglip").X
    scenes, results = scenes[subsample(len(scenes), 1000, 0)], []
    for split in ("standard", "proposed"):
        protocol = RecognitionProtocol(load("cub_photos", "recognition", "siglip", split=split))
        results.append(flagged(protocol, {"described birds": protocol.X_test, "MiniPlaces' scenes": scenes}))

    for seed in range(5):
        protocol = RecognitionProtocol(load("ucmerced", "recognition", "siglip", seed), seed)
        halved, described, undescribed = _half_described(protocol)
        X = protocol.data.X
        results.append(flagged(halved, {"described scenes": X[described], "undescribed scenes": X[undescribed]}))
    return results


def _by_source(protocol: RecognitionProtocol) -> Iterator[tuple[str, ZeroShotClassifier]]:
    X, y, attributes, text = protocol.X, protocol.y, protocol.attributes, protocol.text
    assert text is not None
    sources = {
        "Attributes and seen classes": (X, y, attributes),
        "Names alone": (None, None, None, text.drop(np.unique(y))),
        "Names and seen classes": (X, y, None, text),
        "Attributes, names and seen classes": (X, y, attributes, text),
    }
    for source, arguments in sources.items():
        yield source, ZeroShotClassifier(random_state=protocol.seed).fit(*arguments)


def _with(model: ZeroShotClassifier, **changes: Any) -> ZeroShotClassifier:
    """The same fit, with changes that bear only on its predictions."""
    changed = copy(model)
    for name, value in changes.items():
        setattr(changed, name, value)
    return changed


def _both(model: ZeroShotClassifier) -> dict[str, ZeroShotClassifier]:
    return {ALONE: _with(model, transductive=False), ADAPTED: model}


def _whole(protocol: RecognitionProtocol) -> Batch:
    rows = np.flatnonzero(protocol.data.unseen)
    return lambda rng: (rows, rows[:0])


def _parts(protocol: RecognitionProtocol, kinds: Mapping[str, Callable]) -> dict[str, Batch]:
    """Batches of unseen images alone, from kinds such as `some_classes`."""
    rows, codes = np.flatnonzero(protocol.data.unseen), np.unique(protocol.y_test, return_inverse=True)[1]

    def draw(choose: Callable, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return rows[choose(rng.permutation(codes.max() + 1)[codes], rng)], rows[:0]

    return {kind: partial(draw, choose) for kind, choose in kinds.items()}


def _mixed(scored: np.ndarray, n_scored: int, others: np.ndarray, n_others: int) -> Batch:
    return lambda rng: (rng.permutation(scored)[:n_scored], rng.permutation(others)[:n_others])


def _half_described(protocol: RecognitionProtocol) -> tuple[RecognitionProtocol, np.ndarray, np.ndarray]:
    """A protocol whose fits lack half of the unseen classes, with the rows of the described ones and of those."""
    data, classes = protocol.data, np.unique(protocol.y_test)
    dropped = classes[subsample(len(classes), len(classes) // 2, protocol.seed)]
    halved = RecognitionProtocol(replace(data, attributes=data.attributes.drop(dropped)), protocol.seed)
    undescribed = np.isin(data.y, dropped)
    return halved, np.flatnonzero(data.unseen & ~undescribed), np.flatnonzero(undescribed)


def _on_batches(
    protocol: RecognitionProtocol, models: Mapping[str, Any], kinds: Mapping[str, Batch], draws: int = N_DRAWS
) -> pd.DataFrame:
    """Accuracy, and by how much the mean confidence exceeds the share of right answers. All get the same batches."""
    records = []
    for kind, batch in kinds.items():
        for seed in range(draws):
            scored, others = batch(np.random.default_rng(seed))
            X, truth = protocol.data.X[np.append(scored, others)], protocol.data.y[scored]
            for name, model in models.items():
                proba = model.predict_proba(X)[: len(scored)]
                predicted = model.classes_[proba.argmax(axis=1)]
                values = {
                    ACCURACY: class_accuracy(truth, predicted),
                    "confidence less accuracy": float(np.mean(proba.max(axis=1) - (predicted == truth))),
                }
                about = {"method": name, "transductive": model.transductive, "condition": kind, "seed": seed}
                records += [about | {"metric": metric, "value": value} for metric, value in values.items()]
    return protocol.rows(records)


def _invariance(protocol: RecognitionProtocol, model: ZeroShotClassifier) -> pd.DataFrame:
    """The share of the answers that change with what should not matter."""
    assert protocol.attributes is not None
    rng, X_test = np.random.default_rng(0), protocol.X_test
    columns, rows = rng.permutation(X_test.shape[1]), rng.permutation(len(protocol.y))

    def changed(X: np.ndarray) -> np.ndarray:
        return np.c_[100 * X[:, columns], np.ones(len(X), X.dtype)]

    attributes = (protocol.attributes * rng.uniform(0.01, 100, protocol.attributes.shape[1])).assign(legs=2)
    other = ZeroShotClassifier().fit(changed(protocol.X)[rows], protocol.y[rows], attributes.iloc[::-1, ::-1])
    answers = {
        "other units, order and constant columns": other.predict(changed(X_test)[::-1])[::-1],
        "50 more copies each of 20 images": model.predict(np.vstack([X_test, *[X_test[::150]] * 50]))[: len(X_test)],
    }
    usual = model.predict(X_test)
    records = [{"condition": change, "value": np.mean(found != usual)} for change, found in answers.items()]
    return protocol.rows(records, method=ADAPTED, metric="answers changed", transductive=True)


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    **{f"classifier.cub_{split}": partial(benchmark, "cub", split) for split in ("standard", "proposed")},
    "classifier.cub_random": partial(benchmark, "cub", "random", seeds=range(5)),
    "classifier.word2vec": partial(benchmark, "cub_word2vec", "standard"),
    "classifier.miniplaces": partial(benchmark, "miniplaces", "random", seeds=range(3)),
    "classifier.deep": partial(benchmark, "miniplaces", "random", "deep", range(3)),
    "classifier_batches": batches,
    "classifier_variants": variants,
    "classifier_names.cub_photos": partial(names, "cub_photos", [("standard", 0), ("proposed", 0)]),
    "classifier_names.ucmerced": partial(names, "ucmerced", [("random", seed) for seed in range(5)]),
    "classifier_unknown": unknown,
}
