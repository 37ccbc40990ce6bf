"""The headline rows, recomputed. These fail when data/results/ is stale."""

import pandas as pd
import pytest

from zslcore import ZeroShotTagger
from zslcore.course.lineups import COSTA_VARIANTS, fit_family
from zslcore.course.studies.classifier import OUR_CLASSIFIERS
from zslcore.datasets.catalogue import read
from zslcore.experiments.loading import load
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import KEYS, pick
from zslcore.experiments.tagging import TaggingProtocol

pytestmark = pytest.mark.real_data


def assert_recorded(results, studies, tolerance):
    results = pick(results, metric=["mAP", ACCURACY])
    stored = pd.concat(map(recorded, studies)).drop_duplicates(KEYS)
    both = results.merge(stored, on=[*KEYS, "fingerprint"], suffixes=("", " recorded"))
    assert len(both) == len(results)
    assert both["value"].tolist() == pytest.approx(both["value recorded"].tolist(), abs=tolerance)
    return results.set_index("method")["value"]


def test_miniplaces(real):
    real("miniplaces")
    protocol = TaggingProtocol(load("miniplaces"))
    results = [
        protocol.evaluate_supervised(),
        protocol.evaluate(COSTA_VARIANTS | {"ZeroShotTagger": ZeroShotTagger()}, ["ZS75"]),
    ]
    mAP = assert_recorded(pick(pd.concat(results)), ["costa", "tagger"], 0.4)
    assert mAP["Supervised SVM"] >= 24 and mAP["Attributes (binary)"] < mAP["Dice"] < mAP["Reg P&N Dice"]
    assert mAP["Reg P&N Dice"] >= 0.76 * mAP["Supervised SVM"] and mAP["ZeroShotTagger"] >= 0.97 * mAP["Supervised SVM"]


@pytest.mark.parametrize("name", ["sun09", "corel5k"])
def test_ready_features(real, name):
    real(name)
    protocol = TaggingProtocol(load(name))
    assert_recorded(
        pick(pd.concat([protocol.evaluate_supervised(), protocol.evaluate(COSTA_VARIANTS, ["ZS75"])])), ["costa"], 0.3
    )


def test_cub(real):
    real("cub")
    protocol = RecognitionProtocol(load("cub", "recognition"))
    models = fit_family(protocol, "BL-ZSL") | {name: protocol.fit(method) for name, method in OUR_CLASSIFIERS.items()}
    accuracy = assert_recorded(pick(protocol.score(models), metric=ACCURACY), ["sp_zsr", "classifier"], 1.5)
    assert accuracy["BL-ZSL"] >= 39.58 and accuracy["BL-ZSL + SP-ZSR"] >= 60 and accuracy["ZeroShotClassifier"] >= 74


@pytest.mark.parametrize(("sample", "images"), [("coco", 80), ("voc", 30), ("yolo", 24), ("arff", 1196)])
def test_genuine_samples(real, sample, images):
    labels = read(real("formats") / sample, "tagging").labels
    assert len(labels) == images and labels.any(axis=1).all()


def test_coco_and_yolo_name_the_same_things(real):
    coco, yolo = (set(read(real("formats") / name, "tagging").labels) for name in ("coco", "yolo"))
    assert yolo <= coco
