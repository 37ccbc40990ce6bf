"""`ZeroShotClassifier`: each step against an independent reference, and the whole on awkward batches."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from zslcore import ZeroShotClassifier
from zslcore.metrics import class_accuracy
from zslcore.recognition.classifier import estimator as classifier
from zslcore.recognition.classifier import mixture, prototypes
from zslcore.recognition.classifier.components import distinct_images
from zslcore.recognition.classifier.mixture import Mixture, Weights, infer_concentration, infer_membership, log_normal
from zslcore.recognition.classifier.prototypes import Prior, regress

N_SEEN, N_UNSEEN, N_OTHER, SIZE = 45, 15, 30, 40


@pytest.fixture(scope="module")
def world():
    """Seen, unseen and undescribed classes. Attributes and names each explain a part of the class means."""
    rng, n_classes, d = np.random.default_rng(0), N_SEEN + N_UNSEEN + N_OTHER, 128
    attributes = rng.random((n_classes, 10))
    means = 1.3 * (attributes - 0.5) @ rng.normal(size=(10, d)) / 3 + 0.3 * rng.normal(size=(n_classes, d))
    domain = rng.normal(size=d)
    y = np.repeat(np.arange(n_classes), SIZE)
    X = normalize(domain + means[y] + rng.normal(size=(len(y), d)))
    described = slice(N_SEEN + N_UNSEEN)
    unseen = (y >= N_SEEN) & (y < described.stop)
    train = (y < N_SEEN) & (np.arange(len(y)) % 4 > 0)
    return SimpleNamespace(
        X=X,
        y=y,
        train=train,
        seen_test=np.flatnonzero((y < N_SEEN) & ~train),
        unseen=np.flatnonzero(unseen),
        other=np.flatnonzero(y >= described.stop),
        strangers=normalize(rng.normal(size=d) + rng.normal(size=(200, d))),
        attributes=pd.DataFrame(attributes[described]),
        text=pd.DataFrame(normalize(0.4 * domain + means + 0.7 * rng.normal(size=means.shape))[described]),
    )


def fitted(world, attributes=True, text=False, **settings):
    descriptions = world.attributes if attributes else None, world.text if text else None
    return ZeroShotClassifier(**settings).fit(world.X[world.train], world.y[world.train], *descriptions)


def from_names(world, text=None, **settings):
    return ZeroShotClassifier(**settings).fit(None, None, text=world.text[N_SEEN:] if text is None else text)


@pytest.fixture(scope="module")
def pair(world):
    return fitted(world, transductive=False), fitted(world)


def accuracy(model, world, rows=None, extra=()):
    """Over the classes of `rows`, when the `extra` rows are in the batch too."""
    rows = world.unseen if rows is None else rows
    return class_accuracy(world.y[rows], model.predict(world.X[[*rows, *extra]])[: len(rows)])


def small_mixture(seed, n=12, n_classes=3, d=4):
    rng = np.random.default_rng(seed)
    covariance = np.corrcoef(rng.normal(size=(n_classes, 6)))
    variance = rng.uniform(0.1, 2, d)
    prior = Prior(
        rng.normal(size=(n_classes, d)), variance, covariance, np.zeros(n_classes, bool), 0 * variance, variance
    )
    model = Mixture(prior, Weights(image=1), rng.normal(size=(n, d)), np.zeros((n, n_classes)), np.ones(n, bool))
    return model, rng


# The steps


def test_the_prior_is_scikit_learns_gaussian_process():
    rng = np.random.default_rng(0)
    rows, means = rng.normal(size=(12, 3)), rng.normal(size=(9, 2))
    kernel = rbf_kernel(rows, gamma=0.5)
    predicted, correlation, errors = regress(kernel, means, noise=np.full(9, 0.2))

    same = RBF() * (1 / (1 - kernel.mean())) + ConstantKernel(prototypes.KERNEL_OFFSET)
    process = GaussianProcessRegressor(same + WhiteKernel(prototypes.KERNEL_NOISE), alpha=0.2, optimizer=None)
    expected, covariance = process.fit(rows[:9], means[:, 0]).predict(rows[9:], return_cov=True)
    np.testing.assert_allclose(predicted[:, 0], expected, atol=1e-5)
    np.testing.assert_allclose(correlation * np.sqrt(np.outer(*[covariance.diagonal()] * 2)), covariance, atol=1e-5)
    np.testing.assert_allclose(errors[0], means[0] - process.fit(rows[1:9], means[1:]).predict(rows[:1])[0], atol=1e-5)


def test_a_mean_of_few_images_is_trusted_less():
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(40), [5, 50] * 20)
    true_means = 3 * rng.normal(size=(40, 200))
    points = true_means[codes] + rng.normal(size=(len(codes), 200))
    measured = prototypes.class_means(points, codes)

    errors = np.square(measured - true_means).mean(axis=1) / true_means.var()
    np.testing.assert_allclose(prototypes.sampling_noise(points - measured[codes], measured, codes), errors, rtol=0.4)


def test_the_density_is_scipys():
    rng = np.random.default_rng(0)
    points, means, variances = rng.normal(size=(5, 3)), rng.normal(size=(2, 3)), rng.uniform(1, 3, (2, 3))
    expected = stats.norm.logpdf(points[:, None], means, np.sqrt(variances)).sum(axis=2) + 1.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(log_normal(points, means, variances), expected)


@given(st.integers(0, 1000))
def test_the_m_step_is_the_exact_posterior(seed):
    model, rng = small_mixture(seed)
    responsibilities = rng.dirichlet(np.ones(3), 12)
    means, variances = model.update_means(responsibilities)

    for axis in range(4):
        prior_precision = np.linalg.inv(model.prior.variance[axis] * model.prior.covariance)
        posterior = np.linalg.inv(prior_precision + model.weights.example * np.diag(responsibilities.sum(axis=0)))
        pull = model.weights.example * responsibilities.T @ model.points[:, axis]
        expected = posterior @ (prior_precision @ model.prior.means[:, axis] + pull)
        np.testing.assert_allclose(means[:, axis], expected, atol=1e-4)
        np.testing.assert_allclose(variances[:, axis], posterior.diagonal(), atol=1e-4)


@given(st.integers(0, 1000))
def test_a_member_is_scored_as_if_the_means_were_fitted_without_it(seed):
    model, _ = small_mixture(seed)
    members = np.eye(3)[np.arange(12) % 3]
    scores = model.score_left_out(*model.update_means(members), members)

    means, variances = model.update_means(members * (np.arange(12) > 0)[:, None])
    assert scores[0, 0] == pytest.approx(log_normal(model.points, means, 1 + variances)[0, 0], abs=1e-4)


def test_the_concentration_is_that_of_scipys_dirichlet_multinomial():
    sizes, alphas = np.array([30, 0, 8, 1, 3]), mixture.CONCENTRATIONS
    evidence = [stats.dirichlet_multinomial.logpmf(sizes, np.full(5, alpha), sizes.sum()) for alpha in alphas]
    assert np.log(infer_concentration(sizes)) == pytest.approx(softmax(evidence) @ np.log(alphas))
    assert infer_concentration(np.full(20, 50)) > 100 > 0.1 > infer_concentration(np.repeat([50, 0], [3, 17]))


@pytest.mark.parametrize("favour", [[1, 0, -1], [6, 0, -6]], ids=["nearly even", "uneven"])
def test_the_size_step_reaches_its_fixed_point(favour):
    model, rng = small_mixture(0, n=120)
    scores, bias = 3 * rng.normal(size=(120, 3)) + favour, np.zeros(3)
    for _ in range(60):
        bias = model.update_sizes(scores, bias)

    sizes = model.assign(scores + bias).sum(axis=0)
    expected = mixture.SIZE_WEIGHT * 40 * np.log((sizes + infer_concentration(sizes)) / (sizes + 1))
    np.testing.assert_allclose(bias, np.maximum(expected - expected.max(), -20), atol=0.01)


def test_a_groups_share_is_inferred_from_weak_evidence():
    inside = np.arange(20_000) < 6000
    log_odds = np.random.default_rng(0).normal(np.where(inside, 2, -2), 2)  # calibrated, as the variance is the gap
    assert infer_membership(log_odds).mean() == pytest.approx(0.3, abs=0.05)


def test_outliers_have_no_say_in_the_others_answers():
    model, _ = small_mixture(0, n=5)
    inliers = np.arange(5) > 0
    answers = [replace(model, points=np.where(inliers[:, None], model.points, x), inliers=inliers) for x in (-3, 3)]
    np.testing.assert_allclose(*(answer.probabilities()[1:] for answer in answers), atol=1e-6)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_copies_are_merged_and_nothing_else_is(numbers):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 20))[numbers] + 0.001 * rng.normal(size=(len(numbers), 20))
    rows, place = distinct_images(X, radius=0.5, seed=0)
    assert len(rows) == len(set(numbers)) and np.array(numbers)[rows][place].tolist() == numbers


# Batches


def test_adapting_gains_on_a_full_batch_and_is_calibrated(world, pair):
    alone, adapted = (accuracy(model, world) for model in pair)
    assert 0.5 < alone < adapted - 0.05
    assert pair[0].predict_proba(world.X[world.unseen]).max(axis=1).mean() == pytest.approx(alone, abs=0.08)


@pytest.mark.parametrize(
    ("sizes", "n_other", "least_gain"),
    [
        ([SIZE] * 3, 0, 0.05),
        ([SIZE], 0, 0.02),
        (np.geomspace(SIZE, 2, N_UNSEEN), 0, 0.02),
        (SIZE / np.arange(1, N_UNSEEN + 1), 0, 0),
        ([2] * N_UNSEEN, 0, -0.005),
        ([8] * N_UNSEEN, 480, -0.005),
    ],
    ids=["three classes", "one class", "20:1", "1 / rank", "thin", "among undescribed classes"],
)
def test_adapting_does_no_harm(world, pair, sizes, n_other, least_gain):
    gains = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        classes = rng.permuted(rng.permutation(world.unseen.reshape(N_UNSEEN, SIZE)), axis=1)
        rows = np.concatenate([members[: round(size)] for members, size in zip(classes, sizes, strict=False)])
        extra = rng.permutation(world.other)[:n_other]
        gains.append(accuracy(pair[1], world, rows, extra) - accuracy(pair[0], world, rows))
    assert np.mean(gains) >= least_gain


def test_copies_count_once(world, pair):
    batch = world.X[world.unseen[::4]]
    noise = 1e-4 * np.random.default_rng(0).normal(size=(50, batch.shape[1]))
    with_copies = pair[1].predict_proba(np.vstack([batch, batch[0] + noise, batch[[1] * 50]]))
    np.testing.assert_allclose(with_copies[: len(batch)], pair[1].predict_proba(batch), atol=0.02)
    np.testing.assert_allclose(pair[1].predict_proba(batch[[0] * 50])[:1], pair[0].predict_proba(batch[:1]), atol=1e-4)


def test_one_at_a_time_ignores_the_batch_and_adapting_ignores_its_order(world, pair):
    batch = world.X[world.unseen]
    np.testing.assert_allclose(pair[0].predict_proba(batch[:3]), pair[0].predict_proba(batch)[:3], atol=1e-4)
    np.testing.assert_allclose(pair[1].predict_proba(batch[::-1])[::-1], pair[1].predict_proba(batch), atol=1e-3)


def test_a_huge_batch_is_dealt_into_parts_whatever_its_order(world, pair, monkeypatch):
    batch, sizes, adapted = world.X[world.unseen], [], Mixture.adapted
    monkeypatch.setattr(classifier, "MOST_BATCH_IMAGES", 400)
    monkeypatch.setattr(Mixture, "adapted", lambda self: sizes.append(len(self.points)) or adapted(self))

    assert accuracy(pair[1], world) > accuracy(pair[0], world) + 0.05
    assert sizes == [300, 300]
    np.testing.assert_allclose(pair[1].predict_proba(batch[::-1])[::-1], pair[1].predict_proba(batch), atol=1e-3)


def test_units_order_and_constant_columns_do_not_matter(world, pair):
    def changed(X):
        return np.c_[1000 * X[:, ::-1], np.full(len(X), 7.0)]

    attributes = (world.attributes * np.geomspace(0.01, 100, 10) - 3).assign(legs=2).iloc[::-1, ::-1]
    model = ZeroShotClassifier().fit(changed(world.X[world.train])[::-1], world.y[world.train][::-1], attributes)
    assert np.mean(model.predict(changed(world.X[world.unseen])) != pair[1].predict(world.X[world.unseen])) < 0.01


def test_one_pass_gives_every_answer(world, pair):
    model, batch = pair[1], np.vstack([world.X[world.unseen[::5]], world.strangers[:10]])
    answers = model.classify(batch)
    np.testing.assert_allclose(answers.proba.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(np.exp(model.decision_function(batch)), answers.proba, atol=1e-6)
    assert answers.predicted.tolist() == model.predict(batch).tolist()
    assert answers.unknown.tolist() == model.is_unknown(batch).tolist()


# Seen classes in the batch


def test_the_generalised_setting_names_both_kinds_and_spares_rare_unseen_classes(world):
    alone, adapted = (fitted(world, transductive=t, generalized=True) for t in (False, True))
    assert adapted.classes_.tolist() == [*range(N_SEEN, N_SEEN + N_UNSEEN), *range(N_SEEN)]
    assert accuracy(adapted, world, extra=world.seen_test) > accuracy(alone, world) + 0.05 > 0.4
    assert accuracy(adapted, world, world.seen_test, world.unseen) > 0.7

    few = [world.unseen[start::25] for start in range(8)]
    gains = [accuracy(adapted, world, rows, world.seen_test) - accuracy(alone, world, rows) for rows in few]
    assert np.mean(gains) >= -0.005


@pytest.mark.parametrize("n_classes", [2, N_SEEN])
def test_the_generalised_setting_needs_no_unseen_class(world, n_classes):
    train, test = world.train & (world.y < n_classes), world.seen_test[world.y[world.seen_test] < n_classes]
    model = ZeroShotClassifier(generalized=True).fit(world.X[train], world.y[train], world.attributes[:n_classes])
    assert accuracy(model, world, test) > 0.85


# Names


def test_each_further_source_helps(world, pair):
    own_scores = class_accuracy(
        world.y[world.unseen], N_SEEN + (world.X @ world.text[N_SEEN:].T.to_numpy()).argmax(1)[world.unseen]
    )
    assert accuracy(from_names(world, transductive=False), world) == own_scores
    assert accuracy(from_names(world), world) > own_scores + 0.1
    assert accuracy(fitted(world, attributes=False, text=True), world) > own_scores + 0.1
    assert accuracy(fitted(world, text=True, transductive=False), world) > max(own_scores, accuracy(pair[0], world))


def test_names_are_matched_by_name_and_their_scale_does_not_matter(world):
    batch = world.X[world.unseen]
    other = from_names(world, 50 * world.text[N_SEEN:][::-1])
    np.testing.assert_allclose(other.predict_proba(batch / 8), from_names(world).predict_proba(batch), atol=0.01)

    # Some models' names all point nearly the same way, which shrinks the differences between their scores.
    squeezed = from_names(world, world.text[N_SEEN:].assign(shared=3.0))
    assert np.mean(squeezed.predict(np.c_[batch, np.zeros(len(batch))]) == other.predict(batch)) > 0.97


def test_useless_names_are_found_out(world, pair):
    useless = pd.DataFrame(np.random.default_rng(1).normal(size=world.text.shape))
    model = ZeroShotClassifier().fit(world.X[world.train], world.y[world.train], world.attributes, useless)
    assert accuracy(model, world) > accuracy(pair[1], world) - 0.05


@pytest.mark.parametrize("n_names", [1, 2, N_UNSEEN])
@pytest.mark.parametrize("n_images", [1, 2, 5])
def test_names_manage_the_smallest_batches(world, n_names, n_images):
    proba = from_names(world, world.text[N_SEEN:][:n_names]).predict_proba(world.X[world.unseen[:n_images]])
    np.testing.assert_allclose(proba.sum(axis=1), np.ones(n_images), atol=1e-5)


def test_bad_descriptions_are_refused_by_cause(world):
    X, y, text = world.X[world.train], world.y[world.train], world.text
    cases = {
        "attributes, text or both": (X, y),
        "both X and y": (X, None, None, text),
        "without training images": (None, None, world.attributes, text),
        "must be a DataFrame": (None, None, None, text.to_numpy()),
        "127 columns and X has 128": (X, y, None, text.iloc[:, 1:]),
        "only one has 59": (X, y, world.attributes, text[:-1]),
        "text has no row for 0": (X, y, None, text[1:]),
        "more than once": (None, None, None, text.iloc[[0, 0]]),
        "cannot tell apart 'a', 'b'": (None, None, None, text.iloc[[0, 0]].set_axis(["a", "b"])),
        "NaN": (None, None, None, text.mask(text > 0.2)),
    }
    for message, arguments in cases.items():
        with pytest.raises(ValueError, match=message):
            ZeroShotClassifier().fit(*arguments)
    with pytest.raises(ValueError, match="127 features"):
        from_names(world).predict(X[:, 1:])


# Images of no class


def test_strangers_are_unknown_and_do_not_spoil_the_batch(world, pair):
    batch = world.X[world.unseen]
    for model in (pair[1], fitted(world, text=True)):
        answers = model.classify(np.vstack([batch, world.strangers]))
        assert answers.unknown[: len(batch)].mean() < 0.05 and answers.unknown[len(batch) :].mean() > 0.9
        assert class_accuracy(world.y[world.unseen], answers.predicted[: len(batch)]) > accuracy(model, world) - 0.02


def test_an_image_that_matches_no_name_is_unknown(world):
    model, names = from_names(world), world.text[N_SEEN:].to_numpy()
    unrelated = world.strangers - world.strangers @ np.linalg.pinv(names) @ names
    assert model.is_unknown(unrelated).all() and model.is_unknown(world.X[world.unseen]).mean() < 0.05


@pytest.mark.parametrize("n_seen", [4, 5, 6])
def test_few_seen_classes_raise_few_false_alarms(world, n_seen):
    train, classes = world.train & (world.y < n_seen), [*range(n_seen), *range(N_SEEN, N_SEEN + N_UNSEEN)]
    model = ZeroShotClassifier(generalized=True).fit(world.X[train], world.y[train], world.attributes.loc[classes])
    assert model.is_unknown(world.X[world.unseen]).mean() < 0.1 < 0.9 < model.is_unknown(world.strangers).mean()
