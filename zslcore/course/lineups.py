"""The papers' methods under the names that their tables give them."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.experiments.recognition import RecognitionProtocol
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.rivals.dap import DAP
from zslcore.recognition.rivals.eszsl import ESZSL
from zslcore.recognition.rivals.jlse import JLSE
from zslcore.recognition.rivals.kodirov import KodirovUDA
from zslcore.recognition.rivals.multiview import MultiViewPropagation
from zslcore.recognition.rivals.propagation import NeighborhoodPropagation
from zslcore.recognition.rivals.ranking import ALE, SJE, DeViSE
from zslcore.recognition.rivals.sse import SSE
from zslcore.recognition.spzsr import SPZSR
from zslcore.tagging.costa import COSTA

COSTA_VARIANTS = {
    "Attributes (binary)": COSTA("binary", negatives=False, regression=False),
    "Normalized": COSTA("normalized", negatives=False, regression=False),
    "Square root": COSTA("sqrt", negatives=False, regression=False),
    "Dice": COSTA(negatives=False, regression=False),
    "P&N Dice": COSTA(regression=False),
    "Reg P&N Dice (shared)": COSTA(regression="shared"),
    "Reg P&N Dice": COSTA(),
}
BASE_LEARNERS = {
    "DAP": DAP,
    "ESZSL": ESZSL,
    "DeViSE": DeViSE,
    "ALE": ALE,
    "SJE": SJE,
    "SSE": SSE,
    "JLSE": JLSE,
    "BL-ZSL": BLZSL,
}
TRANSDUCTIVE_RIVALS = {"KodirovUDA": KodirovUDA, "MultiViewPropagation": MultiViewPropagation}
ADAPTERS = {"SP-ZSR": SPZSR(), "SP-ZSR (simplified)": SPZSR(simplified=True), "LNP": NeighborhoodPropagation()}


def fit_family(protocol: RecognitionProtocol, base: str, adapters: Iterable[str] = ("SP-ZSR",)) -> dict[str, Any]:
    """One of the `BASE_LEARNERS`, alone and under each of these `ADAPTERS`, by name."""
    learner = protocol.fit(BASE_LEARNERS[base]())
    adapted = {f"{base} + {a}": clone(ADAPTERS[a]).set_params(base=FrozenEstimator(learner)) for a in adapters}
    return {base: learner} | {name: protocol.fit(method) for name, method in adapted.items()}
