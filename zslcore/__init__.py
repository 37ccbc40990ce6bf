"""Zero-shot image recognition: COSTA, SP-ZSR and two methods that go past them.

The names below load on first use, so that importing the package costs nothing.
"""

from importlib import import_module

_MODULE_OF = {
    "FisherVectors": "features.fisher",
    "DeepFeatures": "features.deep",
    "LinearSVMs": "svm",
    "Cooccurrence": "tagging.cooccurrence",
    "COSTA": "tagging.costa",
    "FewShotSVM": "tagging.few_shot",
    "ZeroShotTagger": "tagging.tagger",
    "BLZSL": "recognition.blzsl",
    "DAP": "recognition.dap",
    "ESZSL": "recognition.eszsl",
    "SSE": "recognition.sse",
    "JLSE": "recognition.jlse",
    "SPZSR": "recognition.spzsr",
    "structured_prediction": "recognition.structured",
    "NeighborhoodPropagation": "recognition.propagation",
    "ZeroShotClassifier": "recognition.classifier",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'zslcore' has no attribute {name!r}")
    return getattr(import_module(f"zslcore.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
