from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.cross_decomposition import CCA
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

from zslcore import (
    ALE,
    BLZSL,
    DAP,
    ESZSL,
    JLSE,
    SJE,
    SPZSR,
    SSE,
    CalibratedStacking,
    DeViSE,
    HeldOutClasses,
    KodirovUDA,
    MultiViewPropagation,
    NeighborhoodPropagation,
    structured_prediction,
)
from zslcore.metrics import class_accuracy
from zslcore.numerics import nearest_others, unit_rows
from zslcore.recognition.kmeans import KMeansStarts
from zslcore.recognition.rivals.graphs import neighbour_graph, normalised, propagate
from zslcore.recognition.rivals.kodirov import adapted_dictionary, sparse_codes
from zslcore.recognition.rivals.multiview import multiview_cca
from zslcore.recognition.simplex import convex_weights, project_groups
from zslcore.recognition.structured import algorithm_1
from zslcore.recognition.task import Task

seeds = st.integers(0, 10_000)
BASES = [BLZSL(), DAP(), ESZSL(), SSE(n_iter=1), JLSE(), *(each(1e-3, n_steps=50) for each in (SJE, ALE, DeViSE))]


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
    starts = (kmeans_plusplus(points, 30, n_local_trials=4, random_state=seed)[0] for seed in range(10))
    assert ours < 1.05 * np.mean([KMeans(30, init=start).fit(points).inertia_ for start in starts])


@pytest.mark.parametrize(
    "method", [ESZSL(), JLSE(), SPZSR(ESZSL(1, 1), n_runs=5), NeighborhoodPropagation(ESZSL(1, 1))]
)
def test_candidates_that_share_work_score_as_each_would_alone(recognition, method):
    task = Task.checked(unit_rows(recognition.X), recognition.y, recognition.attributes)
    model, X = method.fit(task.X, recognition.y, recognition.attributes), unit_rows(recognition.X_test)
    score = model._score_candidates
    score = partial(score, recognition.attributes) if hasattr(model, "base") else score
    together = list(score(task, X, model._candidates()))
    for settings, scores in zip(model._candidates(), together, strict=True):
        np.testing.assert_allclose(*score(replace(task), X, [settings]), scores, atol=1e-5)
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


@pytest.mark.parametrize("base", BASES, ids=lambda base: type(base).__name__)
def test_every_base_learner_works_alone_and_under_each_adapter(recognition, base):
    arguments = recognition.X, recognition.y, recognition.attributes
    learner = FrozenEstimator(clone(base).fit(*arguments))
    for model in (learner, SPZSR(learner, lambda_t=0, n_runs=5), NeighborhoodPropagation(learner, alpha=0.3)):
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


def test_dap_is_the_product_of_posterior_to_prior_ratios(recognition):
    model = DAP(C=1).fit(recognition.X, recognition.y, recognition.attributes)
    table, X = unit_rows(recognition.attributes.to_numpy()), recognition.X_test[::20]
    has = table > table[:24].mean(axis=0)
    prior, posterior = has[:24].mean(axis=0), model.transform(X).clip(1e-6, 1 - 1e-6)
    expected = [[np.prod(np.where(c, p / prior, (1 - p) / (1 - prior))) for c in has[24:]] for p in posterior]
    np.testing.assert_allclose(model.decision_function(X), np.log(expected), atol=1e-2)

    # The posteriors are those of the attributes: right on the whole, and right image by image.
    truth, posterior = has[:24].repeat(25, axis=0), model.transform(recognition.X)
    np.testing.assert_allclose(posterior.mean(axis=0), truth.mean(axis=0), atol=0.07)
    assert np.mean((posterior > 0.5) == truth) > 0.75


@pytest.mark.parametrize("n_iter", [0, 1])
def test_jlse_follows_its_equations(n_iter):
    rng = np.random.default_rng(0)
    A, y = unit_rows(rng.random((6, 5))).astype(float), np.arange(40) % 4
    X = unit_rows(A[y] @ rng.normal(size=(5, 3)) + 0.2 * rng.normal(size=(40, 3))).astype(float)

    def ridge(codes, targets):
        return Ridge(0.01, fit_intercept=False).fit(codes, targets).coef_.T

    def class_codes(rows, B):
        return np.array([on_simplex(lambda z, a=a: np.sum((a - z @ B) ** 2) + 0.1 * z @ z, 4) for a in rows])

    B, D, match = A[:4], np.eye(3), np.where(y[:, None] == np.arange(4), 1, -1)
    for turn in range(n_iter + 1):
        z_s, z_t = class_codes(A[:4], B), ridge(D.T, X.T).T
        svm = LinearSVC(C=1, tol=1e-8).fit(z_t, y)
        if turn < n_iter:
            pull = 0.01 * (match * np.maximum(1 - match * svm.decision_function(z_t), 0)) @ svm.coef_
            B, D = ridge(z_s, A[:4]), ridge(z_t + pull @ np.linalg.inv(D @ D.T + 0.01 * np.eye(3)), X)
            D /= np.maximum(1, np.linalg.norm(D, axis=1, keepdims=True))
    W = ridge(z_s, np.c_[svm.coef_, svm.intercept_])

    model = JLSE(C=1, ridge=0.1, n_iter=n_iter).fit(X, y, pd.DataFrame(A))
    expected = np.c_[z_t, np.ones(40)] @ W.T @ class_codes(A[4:], B).T
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.03)


class Outsider(BaseEstimator):
    """Least squares to the attributes, with its classes in an order of its own and no `transform`."""

    def fit(self, X, y, attributes):
        self.coef_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))], attributes.loc[y])[0]
        self.rows_ = attributes.drop(index=np.unique(y))[::-1]
        self.classes_ = list(self.rows_.index)

    def decision_function(self, X):
        return -cdist(np.c_[X, np.ones(len(X))] @ self.coef_, self.rows_)


@pytest.mark.parametrize("adapter", [partial(SPZSR, n_runs=10), NeighborhoodPropagation])
def test_adapters_stand_on_a_method_from_outside(recognition, adapter):
    model = adapter(Outsider()).fit(recognition.X, recognition.y, recognition.attributes)
    assert accuracy(model, recognition) > 0.7


def test_an_adapter_embeds_once_but_honours_a_subclass(recognition):
    embedded = []

    class Counting(ESZSL):
        def transform(self, X):
            embedded.append(len(X))
            return super().transform(X)

    class Contrary(ESZSL):
        def decision_function(self, X):
            return -super().decision_function(X)

    arguments = recognition.X, recognition.y, recognition.attributes
    SPZSR(Counting(1, 1), simplified=True, n_runs=2).fit(*arguments).predict(recognition.X_test)
    assert embedded == [200]
    assert accuracy(SPZSR(Contrary(1, 1), simplified=True, n_runs=2).fit(*arguments), recognition) < 0.1


@given(seeds, st.integers(2, 6), st.booleans())
def test_the_splitter_holds_out_whole_classes(seed, n_classes, generalized):
    y = np.random.default_rng(seed).permutation(np.repeat(list("abcdefgh"), 10))
    splits = list(HeldOutClasses(n_classes, 2, generalized, seed).split(y, y))
    assert len(splits) == 2
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(80)) and len(set(y) - set(y[train])) == n_classes
        assert len(test) == 10 * n_classes + 2 * (8 - n_classes) * generalized


def test_scikit_learns_searches_work_with_the_splitter_and_warn_without_it(recognition):
    X, y, table = recognition.X, recognition.y, recognition.attributes
    search = GridSearchCV(ESZSL(lam=1), {"gamma": [1e4, 1]}, cv=HeldOutClasses()).fit(X, y, attributes=table)
    assert search.best_params_ == {"gamma": 1} and accuracy(search, recognition) > 0.5

    validate = partial(cross_val_score, ESZSL(1, 1), X, y)
    among_themselves = validate(cv=HeldOutClasses(), params={"attributes": table[:24]})
    assert among_themselves.mean() > search.best_score_ > 0.2

    with pytest.warns(UserWarning, match="cannot name.*HeldOutClasses"):
        assert np.isnan(validate(params={"attributes": table})).all()
    with pytest.raises(ValueError, match="no unseen class.*HeldOutClasses"):
        validate(params={"attributes": table[:24]})


@pytest.mark.parametrize(
    "method",
    [
        *(clone(base).set_params(generalized=True) for base in BASES),
        CalibratedStacking(Outsider()),
        CalibratedStacking(SPZSR(ESZSL(1, 1, generalized=True), lambda_s=1, lambda_t=0, n_runs=10)),
    ],
    ids=lambda method: type(method).__name__,
)
def test_the_generalised_setting_names_seen_and_unseen_classes(recognition, method):
    held = np.arange(600) % 5 == 0
    model = clone(method).fit(recognition.X[~held], recognition.y[~held], recognition.attributes)
    predicted = model.predict(np.vstack([recognition.X[held], recognition.X_test]))
    assert class_accuracy(recognition.y[held], predicted[:120]) > 0.15  # chance is 0.03
    assert class_accuracy(recognition.truth, predicted[120:]) > 0.15


def test_the_wrapper_and_the_switch_are_the_same_stacking(recognition):
    table = recognition.attributes.copy()
    table.iloc[1] = table.iloc[0]
    switched, wrapped = (
        method.fit(recognition.X, recognition.y, table)
        for method in (BLZSL(1, generalized=True), CalibratedStacking(BLZSL(1)))
    )
    assert switched.classes_.tolist() == wrapped.classes_.tolist()
    assert (switched.seen_penalty_[:8] == 0).all() and (switched.seen_penalty_[8:] > 0).all()
    np.testing.assert_allclose(*(m.decision_function(recognition.X_test) for m in (switched, wrapped)), atol=1e-2)


def test_what_cannot_be_generalised_is_refused(recognition):
    X, y, table = recognition.X, recognition.y, recognition.attributes
    with pytest.raises(ValueError, match="unseen classes only"):
        SPZSR(ESZSL(generalized=True)).fit(X, y, table)
    with pytest.raises(ValueError, match="cannot be frozen"):
        CalibratedStacking(FrozenEstimator(ESZSL(1, 1).fit(X, y, table))).fit(X, y, table)
    with pytest.raises(ValueError, match="at least four"):
        ESZSL(generalized=True).fit(X[:75], y[:75], table)


def tiny_problem(n_features, n_attributes, noise):
    """Five seen classes that overlap, and two unseen ones."""
    rng = np.random.default_rng(0)
    A, y = rng.normal(size=(7, n_attributes)), np.arange(40) % 5
    X = A[y] @ rng.normal(size=(n_attributes, n_features)) + noise * rng.normal(size=(40, n_features))
    return unit_rows(X), y, pd.DataFrame(unit_rows(A))


@pytest.mark.parametrize("method", [SJE, ALE, DeViSE])
def test_the_ranking_methods_minimise_their_own_objectives(method):
    X, y, attributes = tiny_problem(3, 3, noise=0.2)
    model = method(ridge=0.1, n_steps=2000).fit(X, y, attributes)

    def violations(W):
        scores = model.space_.embed(X) @ W.reshape(3, 3) @ model.space_.seen.T
        margins = 1 + scores - scores[np.arange(40), y][:, None]
        return np.maximum(margins[np.arange(5) != y[:, None]], 0).reshape(40, 4)

    # ALE holds the ranks fixed, so its answer must be the best one for the ranks that it ends with.
    ranks = np.maximum(np.count_nonzero(violations(model.weights_), axis=1), 1)
    by_rank = np.array([sum(1 / k for k in range(1, rank + 1)) / rank for rank in ranks])
    loss = {SJE: lambda v: v.max(axis=1), DeViSE: lambda v: v.sum(axis=1), ALE: lambda v: by_rank * v.sum(axis=1)}

    def objective(W):
        return 0.1 * np.sum(W**2) / 2 + loss[method](violations(W)).mean()

    best = minimize(objective, np.zeros(9), method="SLSQP", tol=1e-9)
    assert objective(model.weights_) == pytest.approx(best.fun, rel=0.01)
    np.testing.assert_allclose(model.weights_.ravel(), best.x, atol=0.2)


def test_sse_is_an_svm_on_sums_over_each_classs_images():
    X, y, attributes = tiny_problem(6, 4, noise=0.7)
    model, A = SSE(C=3, ridge=0.1, n_iter=0).fit(X, y, attributes), attributes.to_numpy(float)
    z = np.array([on_simplex(lambda z, a=a: np.sum((a - z @ A[:5]) ** 2) + 0.1 * z @ z, 5) for a in A])
    templates = np.array([X[y == s].mean(axis=0) for s in range(5)], float)
    excess = np.maximum(X[:, None] - templates, 0)

    pairs = np.array([z[c] @ excess[y == own].sum(axis=0) for own in range(5) for c in range(5)])
    length = np.sqrt(pairs.var(axis=0).sum())
    w = LinearSVC(C=3, tol=1e-8).fit((pairs - pairs.mean(axis=0)) / length, np.eye(5).ravel()).coef_[0] / length
    np.testing.assert_allclose(model.weights_, w, atol=0.05 * np.abs(w).max())

    scores = excess @ model.weights_ @ z[5:].T
    np.testing.assert_allclose(np.diff(model.decision_function(X)), np.diff(scores), atol=1e-3)

    def loss(templates):
        scores = np.maximum(X[:, None] - templates.reshape(5, 6), 0) @ model.weights_ @ z[:5].T + model.bias_ / 8
        return np.maximum(np.where(y[:, None] == np.arange(5), -scores, scores), 0).sum()

    downhill = -approx_fprime(templates.ravel(), loss)
    step = SSE(C=3, ridge=0.1, n_iter=1).fit(X, y, attributes).templates_ - templates
    np.testing.assert_allclose(step.ravel(), 0.01 * np.linalg.norm(templates) * unit_rows(downhill[None])[0], atol=1e-4)


@given(seeds)
def test_kodirovs_two_steps_match_scikit_learns_lasso_and_ridge(seed):
    rng = np.random.default_rng(seed)
    X, D, rows = rng.normal(size=(6, 5)), rng.normal(size=(4, 5)), rng.normal(size=(3, 4))
    chances = rng.dirichlet(np.ones(3), 6)
    codes = sparse_codes(X, D, chances @ rows, 0.5, 2.0, start=np.zeros((6, 4)), n_steps=200)
    for x, w, code in zip(X, chances, codes, strict=True):  # a block of rows for the pull towards each class
        design = np.vstack([D.T, *(np.sqrt(0.5 * share) * np.eye(4) for share in w)])
        target = np.append(x, np.sqrt(0.5 * w)[:, None] * rows)
        lasso = Lasso(2.0 / (2 * len(design)), fit_intercept=False, tol=1e-10).fit(design, target)
        np.testing.assert_allclose(code, lasso.coef_, atol=1e-5)

    change = Ridge(0.3 * 6, fit_intercept=False).fit(codes, X - codes @ D).coef_.T
    np.testing.assert_allclose(adapted_dictionary(X, codes, D, 0.3), D + change, atol=1e-6)


def test_fus_alignment_matches_scikit_learns_cca():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(200, 2)) * [3, 1]
    views = [shared @ rng.normal(size=(2, d)) + rng.normal(size=(200, d)) for d in (5, 3)]
    expected = CCA(2, tol=1e-12).fit_transform(*views)
    for view, mapping, variates in zip(views, multiview_cca(views, 1e-9, 2), expected, strict=True):
        agreement = np.corrcoef((view @ mapping)[:, ::-1].T, variates.T)[:2, 2:]
        np.testing.assert_allclose(np.abs(agreement), np.eye(2), atol=1e-3)


def test_the_rivals_propagation_matches_scikit_learns_label_spreading():
    points, y = make_blobs(30, centers=3, cluster_std=3, random_state=0)
    links, known = neighbour_graph(points, points, 8), np.where(np.arange(30) < 12, y, -1)
    links.setdiag(0)  # scikit-learn links no point to itself
    reference = LabelSpreading(lambda *_: (links + links.T).toarray(), alpha=0.8, max_iter=500, tol=1e-8)

    F = propagate(normalised(links), 1.0 * (known[:, None] == np.arange(3)), 0.8)
    expected = reference.fit(points, known).label_distributions_
    np.testing.assert_allclose(F / F.sum(axis=1, keepdims=True), expected, atol=1e-3)


@pytest.mark.parametrize("rival", [KodirovUDA, MultiViewPropagation])
def test_the_transductive_rivals_gain_from_the_batch(recognition, rival):
    model = rival().fit(recognition.X, recognition.y, recognition.attributes)
    one_at_a_time = [model.predict(x[None])[0] for x in recognition.X_test[::2]]
    assert accuracy(model, recognition) > class_accuracy(recognition.truth[::2], one_at_a_time) > 0.5


def test_sp_zsr_clusters_on_the_principal_directions(recognition):
    class Padded(ESZSL):
        """The same embedding, turned into a space of 200 dimensions."""

        def transform(self, X):
            return super().transform(X) @ turn

        def decision_function(self, X):
            return self.similarity(super().transform(X))

    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 10)))[0].T
    models = (SPZSR(base(1, 1), lambda_s=1, lambda_t=1, n_runs=5) for base in (ESZSL, Padded))
    plain, padded = (m.fit(recognition.X, recognition.y, recognition.attributes) for m in models)
    assert np.mean(plain.predict(recognition.X_test) == padded.predict(recognition.X_test)) > 0.98


def test_dap_calibrates_on_every_class_however_few_the_images():
    attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    for seed in range(8):
        model = DAP(random_state=seed).fit([[1, 0], [0, 1]] * 5, ["horse", "tiger"] * 5, attributes)
        assert model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist() == ["lynx", "mule"]
