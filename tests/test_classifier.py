"""`ZeroShotClassifier`: each step against an independent reference, and the whole on awkward batches."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from zslcore import ZeroShotClassifier, aerial_sample
from zslcore.metrics import class_accuracy
from zslcore.numerics import power_normalise
from zslcore.recognition.classifier import estimator as classifier
from zslcore.recognition.classifier import mixture, prior
from zslcore.recognition.classifier.calibration import log_normal
from zslcore.recognition.classifier.components import distinct_images, principal_axes, units_of
from zslcore.recognition.classifier.mixture import infer_concentration, infer_membership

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


# The steps


def test_the_prior_is_scikit_learns_gaussian_process():
    rng = np.random.default_rng(0)
    rows, means = rng.normal(size=(12, 3)), rng.normal(size=(9, 2))
    kernel = rbf_kernel(rows, gamma=0.5)
    predicted, errors = prior.regress(kernel, means, noise=np.full(9, 0.2))

    same = RBF() * (1 / (1 - kernel.mean())) + ConstantKernel(prior.KERNEL_OFFSET)
    process = GaussianProcessRegressor(same + WhiteKernel(prior.KERNEL_NOISE), alpha=0.2, optimizer=None)
    np.testing.assert_allclose(predicted, process.fit(rows[:9], means).predict(rows[9:]), atol=1e-5)
    np.testing.assert_allclose(errors[0], means[0] - process.fit(rows[1:9], means[1:]).predict(rows[:1])[0], atol=1e-5)


@pytest.mark.parametrize("n_images", [300, 650, 900], ids=["fewer than components", "fewer than features", "more"])
def test_the_components_keep_the_variance_of_scikit_learns(n_images):
    X = np.random.default_rng(0).normal(size=(n_images, 700)).astype(np.float32) * np.geomspace(1, 0.05, 700, dtype="f")
    Z = power_normalise(X / units_of(X))
    best = PCA(min(512, n_images), svd_solver="full").fit(Z).explained_variance_.sum()
    axes = principal_axes(X, units_of(X), 0)
    assert (Z @ axes / np.linalg.norm(axes, 2)).var(axis=0, ddof=1).sum() == pytest.approx(best, rel=0.005)


def test_the_density_is_scipys():
    rng = np.random.default_rng(0)
    points, means, variances = rng.normal(size=(5, 3)), rng.normal(size=(2, 3)), rng.uniform(1, 3, (2, 3))
    expected = stats.norm.logpdf(points[:, None], means, np.sqrt(variances)).sum(axis=2) + 1.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(log_normal(points, means, variances), expected)


@given(st.integers(0, 1000))
def test_the_m_step_is_the_exact_posterior(seed):
    rng = np.random.default_rng(seed)
    start = SimpleNamespace(means=rng.normal(size=(3, 4)), variances=rng.uniform(0.1, 2, (3, 4)))
    points, responsibilities = rng.normal(size=(12, 4)), rng.dirichlet(np.ones(3), 12)
    means, gains = mixture.update_means(start, points, responsibilities)

    for k, axis in np.ndindex(3, 4):
        precisions = np.append(1 / start.variances[k, axis], prior.EXAMPLE_WEIGHT * responsibilities[:, k])
        assert means[k, axis] == pytest.approx(np.average([start.means[k, axis], *points[:, axis]], weights=precisions))
        assert gains[k, axis] == pytest.approx(prior.EXAMPLE_WEIGHT / precisions.sum())


def test_the_concentration_is_that_of_scipys_dirichlet_multinomial():
    sizes, alphas = np.array([30, 0, 8, 1, 3]), mixture.CONCENTRATIONS
    evidence = [stats.dirichlet_multinomial.logpmf(sizes, np.full(5, alpha), sizes.sum()) for alpha in alphas]
    assert np.log(infer_concentration(sizes)) == pytest.approx(softmax(evidence) @ np.log(alphas))
    assert infer_concentration(np.full(20, 50)) > 100 > 0.1 > infer_concentration(np.repeat([50, 0], [3, 17]))


@pytest.mark.parametrize("favour", [[1, 0, -1], [6, 0, -6]], ids=["nearly even", "uneven"])
def test_the_size_step_reaches_its_fixed_point(favour):
    likelihood, shares = np.exp(3 * np.random.default_rng(0).normal(size=(120, 3)) + favour), np.ones(3)
    for _ in range(60):
        shares = mixture.update_shares(likelihood, np.ones(120), np.zeros(3, bool), shares)

    sizes = normalize(likelihood * shares, "l1").sum(axis=0)
    expected = mixture.SIZE_WEIGHT * 40 * np.log((sizes + infer_concentration(sizes)) / (sizes + 1))
    np.testing.assert_allclose(np.log(shares), np.maximum(expected - expected.max(), np.log(1e-9)), atol=0.01)


def test_a_groups_share_is_inferred_from_weak_evidence():
    inside = np.arange(20_000) < 6000
    log_odds = np.random.default_rng(0).normal(np.where(inside, 2, -2), 2)  # calibrated, as the variance is the gap
    assert infer_membership(log_odds).mean() == pytest.approx(0.3, abs=0.05)


def test_a_large_batch_finds_its_neighbours_slab_by_slab(monkeypatch):
    rng, classes = np.random.default_rng(0), np.arange(600) % 20
    points = (3 * rng.normal(size=(20, 30)))[classes] + rng.normal(size=(600, 30))
    monkeypatch.setattr(mixture, "MOST_SEARCHED", 200)
    links = mixture.neighbour_links(points, 20).tocoo()
    assert np.bincount(links.row).min() >= mixture.N_NEIGHBORS and (links.row != links.col).all()
    assert np.linalg.eigvalsh(links.toarray()).max() == pytest.approx(mixture.N_NEIGHBORS, rel=1e-4)  # no hub rules
    assert np.average(classes[links.row] == classes[links.col], weights=links.data) > 0.9


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_copies_are_merged_and_nothing_else_is(numbers):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 20))[numbers] + 0.001 * rng.normal(size=(len(numbers), 20))
    rows, place = distinct_images(X, radius=0.5)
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


def test_outliers_take_no_neighbours_place_and_have_no_say(world, pair):
    model, batch = pair[1], world.X[world.unseen[::3]]
    assert len(batch) >= 2 * N_UNSEEN * mixture.N_NEIGHBORS  # so that every image has all its neighbours

    # Each is an image of the batch, pushed far out: it would be that image's nearest neighbour.
    outliers = batch + 3 * (batch - world.X[world.train].mean(axis=0))
    outliers = outliers[model._measure(outliers)[1].distances > model.calibration_.largest_distance]
    assert len(outliers) > 50

    together = model.predict_proba(np.vstack([batch, outliers]))
    np.testing.assert_allclose(together[: len(batch)], model.predict_proba(batch), atol=1e-4)
    np.testing.assert_allclose(together[len(batch) :], pair[0].predict_proba(outliers), atol=1e-4)


@pytest.mark.parametrize("n_features", [600, 1500])
def test_rounding_changes_no_answer_where_the_images_are_fewer_than_the_components(world, n_features):
    rng = np.random.default_rng(0)
    X = world.X @ rng.normal(size=(128, n_features)) + 0.5 * rng.normal(size=(len(world.X), n_features))
    train, classes = world.train & (world.y < 12), [*range(12), *range(N_SEEN, N_SEEN + 6)]
    batch = world.unseen[: 6 * SIZE]

    answers = [
        ZeroShotClassifier().fit(X[train], world.y[train], world.attributes.loc[classes]).predict_proba(X[batch])
        for X in (X, X * rng.normal(1, 1e-6, X.shape))
    ]
    np.testing.assert_allclose(*answers, atol=0.01)


def test_one_at_a_time_ignores_the_batch_and_adapting_ignores_its_order(world, pair):
    batch = world.X[world.unseen]
    np.testing.assert_allclose(pair[0].predict_proba(batch[:3]), pair[0].predict_proba(batch)[:3], atol=1e-4)
    np.testing.assert_allclose(pair[1].predict_proba(batch[::-1])[::-1], pair[1].predict_proba(batch), atol=1e-3)


def test_a_huge_batch_is_dealt_into_parts(world, pair, monkeypatch):
    sizes, links = [], mixture.neighbour_links
    monkeypatch.setattr(classifier, "MOST_BATCH_IMAGES", 400)
    monkeypatch.setattr(mixture, "neighbour_links", lambda points, k: sizes.append(len(points)) or links(points, k))

    assert accuracy(pair[1], world) > accuracy(pair[0], world) + 0.05
    assert sizes == pytest.approx([300, 300], abs=10)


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


@pytest.mark.parametrize("sources", ["attributes", "names alone", "both, generalised"])
def test_the_named_arrays_rebuild_the_classifier(world, pair, sources, tmp_path):
    make = {"attributes": lambda: pair[0], "names alone": lambda: from_names(world)}
    model = make.get(sources, lambda: fitted(world, text=True, generalized=True))()
    np.savez(tmp_path / "arrays.npz", allow_pickle=False, **model.to_arrays())
    with np.load(tmp_path / "arrays.npz") as arrays:
        rebuilt = ZeroShotClassifier.from_arrays(model.classes_.tolist(), arrays)

    batch = np.vstack([world.X[world.unseen[::3]], world.strangers[:10]])
    assert rebuilt.get_params() == model.get_params()
    for found, expected in zip(*(vars(m.classify(batch)).values() for m in (rebuilt, model)), strict=True):
        np.testing.assert_array_equal(found, expected)

    documented = (Path(__file__).parents[1] / "docs" / "classifier.md").read_text("utf-8")
    assert [name for name in model.to_arrays() if f"`{name}`" not in documented] == []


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


def test_real_clusters_outvote_their_names():
    sample = aerial_sample()
    names = sample.text.loc[np.unique(sample.scenes)]
    by_name, adapted = (
        ZeroShotClassifier(adapt).fit(None, None, text=names).classify(sample.X) for adapt in (False, True)
    )
    assert np.mean(adapted.predicted == sample.scenes) > np.mean(by_name.predicted == sample.scenes) + 0.08
    assert not adapted.unknown.any()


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


def test_names_alone_refuse_no_image_however_low_its_cosines(world):
    model, names = from_names(world), world.text[N_SEEN:].to_numpy()
    unrelated = world.strangers - world.strangers @ np.linalg.pinv(names) @ names
    assert not model.is_unknown(unrelated).any() and not model.classify(world.X[world.unseen]).unknown.any()


@pytest.mark.parametrize("n_seen", [4, 5, 6])
def test_few_seen_classes_raise_few_false_alarms(world, n_seen):
    train, classes = world.train & (world.y < n_seen), [*range(n_seen), *range(N_SEEN, N_SEEN + N_UNSEEN)]
    model = ZeroShotClassifier(generalized=True).fit(world.X[train], world.y[train], world.attributes.loc[classes])
    assert model.is_unknown(world.X[world.unseen]).mean() < 0.1 < 0.9 < model.is_unknown(world.strangers).mean()
