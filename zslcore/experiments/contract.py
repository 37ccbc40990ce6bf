"""All that the protocols ask of a method, and the messages for one that does not give it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from zslcore.validation import listed

CONTRACT = (
    "A method is an unfitted scikit-learn estimator. Its fit(X, y, attributes), or fit(X, Y, counts) for tagging, "
    "sets classes_, and its decision_function(X) has a column for each of them."
)


def check_methods(methods: Mapping[str, Any]) -> None:
    """Refuse, before any long work, what cannot be evaluated."""
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError('Give the methods by name, as in {"ESZSL": ESZSL()}.')
    for name, method in methods.items():
        if isinstance(method, type):
            raise ValueError(f"{name} is a class. Give an instance: {method.__name__}().")
        if lacking := [need for need in ("get_params", "fit", "decision_function") if not hasattr(method, need)]:
            raise ValueError(f"{name} has no {' or '.join(lacking)}. {CONTRACT}")


def configured(method: Any, **settings: Any) -> Any:
    """An unfitted copy with those of the settings that it, or an estimator inside it, has."""
    method = clone(method)
    found = {name: settings[last] for name in method.get_params() if (last := name.split("__")[-1]) in settings}
    return method.set_params(**found) if found else method


def fit_with(method: Any, X: np.ndarray, y: Any, description: Any, **offered: Any) -> Any:
    """Fit on the counts or attributes, and on whichever of the offered arguments `fit` names."""
    taken = {name: value for name, value in offered.items() if value is not None and has_fit_parameter(method, name)}
    if description is not None:
        method.fit(X, y, description, **taken)
    elif "text" in taken:
        method.fit(X, y, **taken)
    else:
        raise ValueError(f"{type(method).__name__} cannot work from names alone: its fit has no argument called text.")
    return method


def columns_for(model: Any, output: Any, wanted: Iterable, what: str = "") -> np.ndarray:
    """The columns of a model's output for the wanted labels or classes, none of which it may leave out."""
    name, output, wanted = type(model).__name__, np.asarray(output), pd.Index(list(wanted))
    if not hasattr(model, "classes_"):
        raise ValueError(f"{name} has no classes_ after its fit. {CONTRACT}")
    if output.shape[1:] != (len(model.classes_),):
        raise ValueError(
            f"{name} has {len(model.classes_)} classes_, but an output of shape {output.shape}. {CONTRACT}"
        )

    where = pd.Index(list(model.classes_)).get_indexer(wanted)
    if (where < 0).any():
        raise ValueError(f"{name} gives no score to {listed(wanted[where < 0])}. {what or CONTRACT}")
    if np.isnan(output[:, where].astype(float)).any():
        raise ValueError(f"{name} gave scores that are NaN.")
    return output[:, where]


def is_transductive(method: Any) -> bool:
    """A method says that it looks at the whole test batch by an attribute, `transductive`."""
    return bool(getattr(method, "transductive", False))
