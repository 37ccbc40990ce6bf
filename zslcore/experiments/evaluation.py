"""One call that measures anyone's methods, for either task."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from zslcore.datasets.catalogue import read
from zslcore.experiments.contract import check_methods
from zslcore.experiments.loading import with_features
from zslcore.experiments.recognition import RecognitionProtocol
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.dataset import RecognitionData, TaggingData, training_rows


def evaluate(
    methods: Mapping[str, Any],
    data: TaggingData | RecognitionData,
    splits: str | Iterable[str] | None = None,
    seeds: Iterable[int] = (0,),
    generalized: bool = False,
    names_only: bool = False,
) -> pd.DataFrame:
    """Fit each method afresh for every split and seed, and measure it on what it has not seen.

    Parameters
    ----------
    methods : dict of str to estimator
        Unfitted estimators by name. Each needs `get_params`, `fit`, `classes_` and `decision_function`. It is fitted
        by `fit(X, y, attributes)` for recognition, and by `fit(X, Y, counts)` for tagging. If `fit` has an argument
        `text`, it also gets the names' vectors where the features have them. An attribute `transductive = True`
        marks a method in `table`. A tagger with `predict` and `predict_proba` has those measured too.
    data : data set
        What `load` returns.
    splits : str or list of str, optional
        For tagging: "L1O", "ZS95", "ZS75", "ZS50", and "SUB" for the supervised SVMs. The default is L1O, ZS75 and
        ZS50. For recognition: "standard", "proposed", "random" or a file of unseen classes. The default is the split
        that was loaded. Your own vectors, from `load(name, features=X)`, are kept in every split.
    seeds : list of int, default (0,)
        Each becomes the methods' `random_state`, and draws the groups of unseen labels or a "random" split.
    generalized : bool, default False
        For recognition: let images of the seen classes join the batch. A method's own `generalized` is switched on,
        and a method that cannot name seen classes is refused.
    names_only : bool, default False
        Withhold the counts or the attributes, so that `text` is the only description.

    Returns
    -------
    DataFrame
        One measurement per row, for `table` and `pick`.

    Examples
    --------
    >>> from zslcore import ESZSL, load, table
    >>> results = evaluate({"ESZSL": ESZSL()}, load("scenes", "recognition"), seeds=[0, 1])
    >>> table(results).columns.tolist()
    ['accuracy over images', 'accuracy over classes', 'precision', 'retrieval mAP']
    """
    check_methods(methods)
    if not isinstance(data, TaggingData | RecognitionData):
        raise ValueError('data must be what load returns, as in load("cub", "recognition").')
    if names_only and data.text is None:
        raise ValueError('names_only needs vectors for the names: load(..., features="siglip"), or text=T.')
    if generalized and isinstance(data, TaggingData):
        raise ValueError("The generalised setting is for recognition, and this data is for tagging.")
    splits = [splits] if isinstance(splits, str) else splits and list(splits)

    results = []
    for seed in seeds:
        if isinstance(data, TaggingData):
            tagging = TaggingProtocol(data, seed)
            results.append((tagging.with_counts(None, "names") if names_only else tagging).evaluate(methods, splits))
            continue
        for version in [_resplit(data, split, seed) for split in splits] if splits else [data]:
            protocol = RecognitionProtocol(version, seed, names_only)
            results.append(protocol.generalized(methods) if generalized else protocol.evaluate(methods))
    return pd.concat(results, ignore_index=True)


def _resplit(data: RecognitionData, split: str, seed: int) -> RecognitionData:
    """The same data with other classes unseen."""
    if data.source is None:
        return replace(data, train=training_rows(data.y, split, seed), split=split)

    other = read(data.source, "recognition", seed, split, data.read_as, data.leave_out).without(data.skipped)
    data = replace(data, train=other.train, split=other.split)
    # A Fisher vocabulary must be learnt again without the new test classes. Any other vectors stay as they are.
    return with_features(data, "fisher", seed) if data.features == "fisher" else data
