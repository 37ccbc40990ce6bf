"""No fit may see an unseen label's annotations, a test label or a test image."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from zslcore import BLZSL, COSTA, SPZSR, FisherVectors, ZeroShotClassifier, ZeroShotTagger
from zslcore.experiments.loading import load
from zslcore.experiments.recognition import RecognitionProtocol
from zslcore.experiments.rows import pick
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.dataset import RecognitionData, TaggingData


@pytest.fixture
def data(tagging_data):
    return tagging_data


@pytest.mark.parametrize("method", [COSTA(), ZeroShotTagger()])
def test_scrambling_unseen_and_test_labels_changes_no_score(data, tagging, method):
    def scores(labels):
        protocol = TaggingProtocol(replace(data, labels=labels), counts=tagging.counts)
        return protocol.fit(method, ["j", "k", "l"]).decision_function(protocol.X_test)

    rng, scrambled = np.random.default_rng(1), data.labels.copy()
    scrambled.iloc[:400, 9:] = rng.permuted(scrambled.iloc[:400, 9:], axis=0)
    scrambled.iloc[400:] = rng.permuted(scrambled.iloc[400:], axis=0)
    np.testing.assert_allclose(scores(scrambled), scores(data.labels), atol=2e-3)  # the solver's tolerance
    scrambled["a"] = rng.permutation(scrambled["a"])  # whereas a known label does matter
    assert np.abs(scores(scrambled) - scores(data.labels)).max() > 0.05


def test_leave_one_out_scores_each_label_as_its_own_costa_does(data):
    protocol = TaggingProtocol(data)
    reported = pick(protocol.evaluate({"COSTA": COSTA()}, ["L1O"]), None).set_index("item")["value"]
    for label in data.labels:
        costa = COSTA(svm=protocol.svms([label])).fit(protocol.X, protocol.Y.drop(columns=label), protocol.counts)
        expected = average_precision_score(protocol.Y_test[label], costa.decision_function(protocol.X_test))
        assert reported[label] == pytest.approx(100 * expected, abs=0.05)


def test_with_very_many_labels_a_twentieth_is_unseen_at_a_time():
    rng = np.random.default_rng(0)
    labels = pd.DataFrame(rng.integers(2, size=(60, 321)))
    data = TaggingData(name="made up", X=rng.random((60, 5)), labels=labels, train=np.arange(60) < 30)
    results = TaggingProtocol(data, partitions=1).evaluate({"Dice": COSTA(regression=False)})
    assert pick(results, None).groupby("split").size().to_dict() == {"ZS95": 321, "ZS75": 321, "ZS50": 321}


def test_counts_come_from_training_images_only(data, tagging):
    np.testing.assert_array_equal(TaggingProtocol(data).counts.pairs, tagging.counts.pairs)
    elsewhere = TaggingProtocol(data).counted_elsewhere()
    assert len(elsewhere.Y) + elsewhere.counts.total == 400


def test_each_label_is_unseen_once_a_partition_and_loses_its_detector(data):
    protocol = TaggingProtocol(replace(data, X=data.labels.to_numpy(float), detectors=True))
    assert sorted(sum(protocol.folds("ZS75"), [])) == sorted(3 * list(data.labels))
    assert protocol.evaluate_supervised()["value"][0] < 70  # it would be 100 with the detectors


@pytest.mark.parametrize("method", [BLZSL(), SPZSR(n_runs=4), ZeroShotClassifier()])
def test_recognition_fits_see_no_test_image_or_label(recognition, method):
    def scores(X_test, truth):
        X, y = np.vstack([recognition.X, X_test]), np.append(recognition.y, truth)
        data = RecognitionData(name="made up", X=X, y=y, attributes=recognition.attributes, train=np.arange(800) < 600)
        return RecognitionProtocol(data).fit(method).decision_function(recognition.X_test)

    scrambled = np.random.default_rng(1).permutation(recognition.truth)
    np.testing.assert_array_equal(scores(recognition.X_test, recognition.truth), scores(-recognition.X_test, scrambled))


@pytest.fixture
def fitted_on(monkeypatch):
    """Maps each vocabulary that is fitted to the contents of its images."""
    images_of, fit = {}, FisherVectors.fit

    def spy(self, images):
        fit(self.set_params(n_descriptors=500), images).set_params(n_descriptors=50_000)
        images_of[self.means_.tobytes()] = {image.read_bytes() for image in images}
        return self

    monkeypatch.setattr(FisherVectors, "fit", spy)
    return images_of


def assert_clean(data, fitted_on):
    tested = {data.images[row].read_bytes() for row in np.flatnonzero(~data.train)}
    assert tested and fitted_on[data.encoder.means_.tobytes()].isdisjoint(tested)


def test_a_cached_vocabulary_never_met_the_classes_of_an_edited_split(cache, photos, fitted_on, tmp_path):
    (photos / "labels.csv").write_text("image,class\n" + "".join(f"img{i},{'abcd'[i % 4]}\n" for i in range(12)))
    (photos / "attributes.csv").write_text("class,size\na,1\nb,2\nc,3\nd,4\n")
    for unseen in ("a", "b", "a"):
        (tmp_path / "unseen.txt").write_text(unseen)
        assert_clean(load(photos, "recognition", split=str(tmp_path / "unseen.txt")), fitted_on)
    assert len(fitted_on) == 2


def test_a_cached_vocabulary_is_renewed_when_its_images_are_held_out_or_gone(cache, photos, fitted_on):
    (photos / "labels.csv").write_text("image,tags\n" + "".join(f"img{i},{'ab'[i % 2]}\n" for i in range(12)))
    data = load(photos)
    images, (one, *others), held_out = np.array(data.images), np.flatnonzero(data.train), data.train.argmin()
    assert_clean(data, fitted_on)

    Image.open(images[one]).rotate(45).save(images[one])
    load(photos)
    assert len(fitted_on) == 1  # a small change keeps it

    swapped = images[[others[0], held_out]]
    for path, contents in zip(swapped, [path.read_bytes() for path in swapped[::-1]], strict=True):
        path.write_bytes(contents)
    assert_clean(load(photos), fitted_on)

    for image in images:
        Image.open(image).rotate(30).save(image)
    load(photos)
    assert len(fitted_on) == 3


def test_copies_stay_on_one_side_in_the_generalised_setting(recognition_data):
    groups = np.arange(800) // 5
    train = RecognitionProtocol(replace(recognition_data, groups=groups)).with_seen_test_images().data.train
    assert 0 < train.sum() < 600 and set(groups[train]).isdisjoint(groups[~train])


def test_a_misspelt_unseen_label_is_refused_and_not_trained_on(data):
    with pytest.raises(KeyError, match="'K'"):
        TaggingProtocol(data).fit(COSTA(), ["j", "K"])
