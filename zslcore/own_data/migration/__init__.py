"""Open a saved model of format 1, which stored the attributes of every fitted object as a tree."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from zslcore.features.cache import VOCABULARY
from zslcore.own_data.migration import classifier, tagger


def upgrade(description: dict, stored: Mapping) -> tuple[dict, dict]:
    """The description and the arrays of format 2."""
    model = _plain(description["model"], stored)
    estimator, encoder = model.estimator, model.encoder
    kind, steps = ("Format1Tagger", tagger) if model.task == "tagging" else ("ZeroShotClassifier", classifier)
    about = vars(model) | {"estimator": kind, "classes": estimator.classes_, "weights": ""}

    arrays = steps.upgrade(estimator)
    if encoder:
        settings = vars(encoder)
        arrays |= {f"encoder.{key}": settings.pop(key) for key in VOCABULARY if key in settings}
        about["encoder"] = {"class": settings.pop("class_name"), "settings": settings}
    return about, arrays


def _plain(node: Any, stored: Mapping) -> Any:
    """The tree as plain values. An object keeps only its attributes and its class's name."""
    match node:
        case list(items) | {"tuple": items}:
            return [_plain(item, stored) for item in items]
        case {"float": text}:
            return float(text)
        case {"names": names}:
            return np.array(names, object)
        case {"array": place}:
            return stored[place]
        case {"class": name, "attributes": attributes}:
            return SimpleNamespace({key: _plain(item, stored) for key, item in attributes.items()}, class_name=name)
    return node
