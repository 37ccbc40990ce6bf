from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import minimize
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import NearestNeighbors

from zslcore import (
    BLZSL,
    DAP,
    ESZSL,
    JLSE,
    SPZSR,
    SSE,
    NeighborhoodPropagation,
    ZeroShotClassifier,
    structured_prediction,
)
from zslcore.metrics import class_accuracy
from zslcore.numerics import nearest_others, unit_rows
from zslcore.recognition.kmeans import KMeansStarts
from zslcore.recognition.mixture import Mixture
from zslcore.recognition.simplex import convex_weights, project_groups
from zslcore.recognition.structured import algorithm_1
from zslcore.recognition.task import Task

seeds = st.integers(0, 10_000)


def on_simplex(loss, k):
    sums_to_one = {"type": "eq", "fun": lambda a: a.sum() - 1}
    return minimize(loss, np.ones(k) / k, bounds=[(0, 1)] * k, constraints=sums_to_one, tol=1e-12).x


def accuracy(model, task, rows=slice(None)):
    return class_accuracy(task.truth[rows], model.predict(task.X_test[rows]))


@given(seeds)
def test_equation_13_matches_a_qp_solver(seed):
    target, *points = np.random.default_rng(seed).normal(size=(7, 3))
    expected = on_simplex(lambda a: np.sum((target - a @ points) ** 2) + 0.1 * a @ a, 6)
    np.testing.assert_allclose(convex_weights(target[None], np.array(points), 0.1)[0], expected, atol=1e-4)


@given(seeds, st.sampled_from([1e-6, 0.03, 3]))
def test_a_mix_of_many_points_is_optimal(seed, ridge):
    rng = np.random.default_rng(seed)
    points, target = rng.random((300, 40)), rng.random(40)
    (mix,) = convex_weights(target[None], points, ridge)
    slope = points @ (mix @ points - target) + ridge * mix
    assert mix.min() >= 0 and mix.sum() == pytest.approx(1)
    assert slope[mix > 0].max() - slope.min() < 1e-9  # no weight can move to a point with a lower slope


@pytest.mark.parametrize("n", [7, 3000])
def test_neighbours_match_scikit_learn(n):
    points = np.random.default_rng(0).normal(size=(n, 20))
    found = np.linalg.norm(points[nearest_others(points, 6)] - points[:, None], axis=2)
    np.testing.assert_allclose(np.sort(found), NearestNeighbors(n_neighbors=6).fit(points).kneighbors()[0], atol=1e-4)


@pytest.mark.parametrize("n", [600, 5000])
def test_starts_are_about_as_tight_as_scikit_learns_k_means(n):
    points, _ = make_blobs(n, 10, centers=30, cluster_std=2, random_state=0)
    draws = map(KMeansStarts(points, 30).draw, np.random.default_rng(0).spawn(10))
    ours = np.mean([np.square(points - means[cluster]).sum() for cluster, means in draws])
    starts = (kmeans_plusplus(points, 30, n_local_trials=1, random_state=seed)[0] for seed in range(10))
    assert ours < 1.05 * np.mean([KMeans(30, init=start).fit(points).inertia_ for start in starts])


@pytest.mark.parametrize(
    "method", [ESZSL(), JLSE(), SPZSR(ESZSL(1, 1), n_runs=5), NeighborhoodPropagation(ESZSL(1, 1))]
)
def test_candidates_that_share_work_score_as_each_would_alone(recognition, method):
    task = Task.checked(unit_rows(recognition.X), recognition.y, recognition.attributes)
    model, X = method.fit(*task.arguments()), unit_rows(recognition.X_test)
    together = model._rehearse(task, X, model._candidates())
    for settings, scores in zip(model._candidates(), together, strict=True):
        np.testing.assert_allclose(model._rehearse(replace(task), X, [settings])[0], scores, atol=1e-5)
    assert not np.allclose(together[0], together[-1], atol=1e-3)


@given(seeds)
def test_projection_matches_a_qp_solver(seed):
    values, groups = np.random.default_rng(seed).normal(size=12), np.tile([0, 2, 3], 4)
    expected = on_simplex(lambda z: z @ z / 2 - values[groups == 2] @ z, 4)
    np.testing.assert_allclose(project_groups(values, groups)[groups == 2], expected, atol=1e-4)


@given(seeds)
def test_one_turn_of_algorithm_1_follows_equations_8_10_and_11(seed):
    rng = np.random.default_rng(seed)
    cluster = np.repeat([0, 1, 2], 5)
    points, S = 10_000 * np.eye(3)[cluster] + rng.normal(size=(15, 3)), rng.normal(size=(15, 3))
    (start, centres), (labels, means) = algorithm_1(S, points, KMeansStarts(points, 3).draw(rng), 0.3, 0.05, n_iter=1)
    best = max(permutations(range(3)), key=lambda match: S[np.arange(15), np.array(match)[cluster]].sum())
    assert start.tolist() == labels.tolist() == np.array(best)[cluster].tolist()
    members = points[:5]
    cost = 0.05 * ((members - members.mean(axis=0)) ** 2).sum(axis=1) - 0.3 * S[:5, start[0]]
    weights = on_simplex(lambda z: z @ z / 2 + cost @ z, 5)
    np.testing.assert_allclose(means[centres[:, 0].argmax()], weights @ members, atol=1e-3)
    _, (_, simplified) = algorithm_1(S, points, KMeansStarts(points, 3).draw(rng), np.inf, 0, n_iter=1)
    np.testing.assert_allclose(simplified[simplified[:, 0].argmax()], members[S[:5, start[0]].argmax()])


@pytest.mark.parametrize("embedding", [np.eye(2), np.ones((2, 2))])
def test_fewer_images_than_classes(embedding):
    votes = structured_prediction([[0, 3, 1], [0, 2, 1.5]], embedding, 1, 1)
    assert votes.sum(axis=1).tolist() == [1, 1] and votes[0].argmax() == 1


def test_several_clusters_a_class():
    points = np.repeat([0.0, 10, 20, 30], 10)[:, None] + np.random.default_rng(0).normal(0, 0.1, (40, 1))
    truth = np.repeat([0, 1, 0, 1], 10)
    one, two = (
        structured_prediction(np.eye(2)[truth], points, 0.01, 0, clusters_per_class=n).argmax(axis=1) for n in (1, 2)
    )
    assert (two == truth).all() and not (one == truth).all()


def test_eszsl_is_a_stationary_point_of_its_objective(recognition):
    V = ESZSL(gamma=2, lam=0.5).fit(recognition.X, recognition.y, recognition.attributes).weights_
    X, A = unit_rows(recognition.X), unit_rows(recognition.attributes.to_numpy()[:24])
    Y = recognition.y[:, None] == np.unique(recognition.y)
    gradient = X.T @ (X @ V @ A.T - Y) @ A + 2 * V @ A.T @ A + 0.5 * X.T @ X @ V + 2 * 0.5 * V
    assert np.abs(gradient).max() < 1e-2


@pytest.mark.parametrize("base", [BLZSL, DAP, ESZSL, SSE, JLSE])
def test_every_base_learner_works_alone_and_under_each_adapter(recognition, base):
    arguments = recognition.X, recognition.y, recognition.attributes
    learner = FrozenEstimator(base().fit(*arguments))
    for model in (learner, SPZSR(learner, n_runs=20), NeighborhoodPropagation(learner)):
        assert accuracy(model.fit(*arguments), recognition) > 0.3  # chance is 0.125


def test_sp_zsr_gains_from_the_batch(recognition):
    model = SPZSR().fit(recognition.X, recognition.y, recognition.attributes)
    assert accuracy(model, recognition) > accuracy(model.base_, recognition)


def test_propagation_matches_its_closed_form(recognition):
    model = NeighborhoodPropagation(ESZSL(), 3, 0.5).fit(recognition.X, recognition.y, recognition.attributes)
    X = recognition.X_test[::10]
    S, points, W = model.base_.decision_function(X), model.base_.transform(X).astype(float), np.zeros((20, 20))
    points /= np.sqrt(points.var(axis=0).sum())
    for i, point in enumerate(points):
        near = np.linalg.norm(points - point, axis=1).argsort()[1:4]
        W[i, near] = convex_weights(point[None], points[near], 1e-3)[0]
    expected = np.linalg.solve(np.eye(20) - W / 2, (S - S.mean(axis=0)) / S.std(axis=0) / 2)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)


def test_ties_are_broken_without_changing_the_votes(recognition):
    model = SPZSR(n_runs=10, n_validation_classes=2).fit(recognition.X, recognition.y, recognition.attributes)
    votes, scores = model.predict_proba(recognition.X_test), model.decision_function(recognition.X_test)
    np.testing.assert_allclose(votes.sum(axis=1), 1)
    assert len(np.unique(scores[:, 0])) > 190 and (np.diff(votes[scores[:, 0].argsort(), 0]) >= 0).all()


def test_adapting_helps_on_a_full_batch_and_does_not_hurt_on_one_class(recognition):
    alone, adapted = (
        ZeroShotClassifier(t).fit(recognition.X, recognition.y, recognition.attributes) for t in (False, True)
    )
    assert accuracy(adapted, recognition) > accuracy(alone, recognition)
    gains = [
        accuracy(adapted, recognition, rows) - accuracy(alone, recognition, rows)
        for rows in np.arange(200).reshape(8, 25)
    ]
    assert np.mean(gains) >= 0
    np.testing.assert_allclose(
        alone.predict_proba(recognition.X_test[:3]), alone.predict_proba(recognition.X_test)[:3], atol=1e-3
    )
    np.testing.assert_allclose(
        adapted.predict_proba(recognition.X_test[::-1])[::-1], adapted.predict_proba(recognition.X_test), atol=1e-2
    )


@pytest.mark.parametrize("n", [300, 4100])
def test_the_mixture_does_not_depend_on_the_axes_that_an_eigensolver_returns(n):
    rng = np.random.default_rng(0)
    anchors, doubt = rng.normal(size=(10, 8)), np.array([0.1] * 5 + [1, 2, 3])
    points = (anchors + rng.normal(size=(10, 8)))[np.arange(n) % 10] + rng.normal(size=(n, 8))
    other_axes = block_diag(np.linalg.qr(rng.normal(size=(5, 5)))[0], -np.eye(3))
    mixtures = (Mixture(points @ R, anchors @ R, doubt, np.eye(10), np.zeros(10)) for R in (np.eye(8), other_axes))
    np.testing.assert_allclose(*(mixture.scores("even") for mixture in mixtures), atol=0.01)


@pytest.mark.parametrize("sizes", [[25] * 24, np.geomspace(40, 2, 24).astype(int)], ids=["even", "skewed"])
@pytest.mark.parametrize(("d", "noise"), [(40, 1.1), (300, 4)])
def test_overlapping_classes_do_not_collapse_into_a_few(sizes, d, noise):
    rng = np.random.default_rng(0)
    attributes, y = pd.DataFrame(rng.random((64, 10))), np.repeat(np.arange(64), [*[25] * 40, *sizes])
    means = attributes.to_numpy() @ rng.normal(size=(10, d)) + 0.5 * rng.normal(size=(64, d))
    X, seen = means[y] + noise * rng.normal(size=(len(y), d)), y < 40
    models = (ZeroShotClassifier(t).fit(X[seen], y[seen], attributes) for t in (False, True))
    alone, adapted = (class_accuracy(y[~seen], model.predict(X[~seen])) for model in models)
    assert adapted >= alone - 0.02


def test_the_generalised_setting_names_seen_and_unseen_classes(recognition):
    held = np.arange(600) % 5 == 0
    model = ZeroShotClassifier(generalized=True).fit(recognition.X[~held], recognition.y[~held], recognition.attributes)
    predicted = model.predict(np.vstack([recognition.X[held], recognition.X_test]))
    assert (
        min(class_accuracy(recognition.y[held], predicted[:120]), class_accuracy(recognition.truth, predicted[120:]))
        > 0.75
    )
