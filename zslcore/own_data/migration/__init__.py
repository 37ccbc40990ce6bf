"""Open a saved model of format 1, which stored the attributes of every fitted object as a tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zslcore.features.cache import VOCABULARY
from zslcore.own_data.migration import classifier, tagger


def upgrade(description: dict, stored: Mapping) -> tuple[dict, dict]:
    """The description and the arrays of format 2."""
    model = _plain(description["model"], stored)
    estimator, encoder = model["estimator"], model["encoder"]
    kind, steps = ("Format1Tagger", tagger) if model["task"] == "tagging" else ("ZeroShotClassifier", classifier)
    arrays = steps.upgrade(estimator)

    if encoder:
        name, settings = encoder.pop("class"), {key: value for key, value in encoder.items() if not key.endswith("_")}
        arrays |= {f"encoder.{key}": encoder[key] for key in VOCABULARY if key in encoder}
        encoder = {"class": name, "settings": settings}
    classes = np.asarray(estimator["classes_"]).tolist()
    return model | {"estimator": kind, "classes": classes, "encoder": encoder, "weights": ""}, arrays


def _plain(node: Any, stored: Mapping) -> Any:
    """The tree as plain values. An object becomes a dict of its attributes."""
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
            return {"class": name} | {key: _plain(item, stored) for key, item in attributes.items()}
    return node
