"""All that the protocols ask of a method, and the messages for one that does not give it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from zslcore.validation import CONTRACT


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


def is_transductive(method: Any) -> bool:
    """A method says that it looks at the whole test batch by an attribute, `transductive`."""
    return bool(getattr(method, "transductive", False))
