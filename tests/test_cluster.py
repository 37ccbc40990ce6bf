import os
import threading
import time

import numpy as np
import pytest

from zslcore import ESZSL, SPZSR, FisherVectors
from zslcore.experiments.recognition import RecognitionProtocol
from zslcore.features.cache import cached_features
from zslcore.parallel import connect, parallel_map

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def test_workers_get_bytes_and_give_the_same_features(cluster, cache, photos, monkeypatch):
    monkeypatch.chdir(photos)  # the workers stay in another folder, so these paths mean nothing to them
    images = sorted(path.relative_to(photos) for path in photos.rglob("*.png"))
    encoder = FisherVectors(8, 2, n_descriptors=1000).fit(images)
    with connect(cluster.scheduler_address):
        assert os.getpid() not in parallel_map(lambda _: os.getpid(), range(4))
        there = cached_features(FisherVectors(8, 2, n_descriptors=1000).fit(images), images).X
    np.testing.assert_allclose(there, encoder.transform(images), atol=1e-4)


def test_trials_give_the_same_results(cluster, recognition_data):
    protocol, models = RecognitionProtocol(recognition_data), {"SP-ZSR": SPZSR(ESZSL(), n_runs=5)}
    with connect(cluster.scheduler_address):
        there = protocol.evaluate(models, trials=3)
    assert there["value"].tolist() == protocol.evaluate(models, trials=3)["value"].tolist()


def test_extraction_survives_a_killed_worker(cluster):
    images = list(np.random.default_rng(0).integers(256, size=(200, 200, 200), dtype=np.uint8))
    encoder, victim, killed = FisherVectors(8, 2, n_descriptors=1000).fit(images[:3]), cluster.workers[0].pid, []

    def kill_once_busy():
        while not any(worker.processing for worker in list(cluster.scheduler.workers.values())):
            time.sleep(0.005)
        os.kill(victim, 9)
        killed.append(victim)

    threading.Thread(target=kill_once_busy, daemon=True).start()
    with connect(cluster.scheduler_address):
        there = encoder.transform(images)
    assert killed
    np.testing.assert_allclose(there, encoder.transform(images), atol=1e-4)
