"""Samples and imputations against the enumerated model."""

import numpy as np
import pytest
from helpers import FAMILIES, UNITS, targets_of, tiny, units_of
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, bits
from scipy.stats import chisquare
from sklearn.svm import SVC

from fastrbm import RBM, ClassRBM, SRBMClassifier

EVERY_UNIT = pytest.mark.parametrize("units", UNITS)
EVERY_FAMILY = pytest.mark.parametrize("estimator", FAMILIES)
N = 20_000


def assert_moments(drawn, first, second):
    """Each moment lies within five of its standard errors."""
    products = drawn[:, :, None] * drawn[:, None]
    for values, expected in (drawn, first), (products, second):
        allowed = 5 * values.std(axis=0) / np.sqrt(len(values)) + 5e-4
        assert (np.abs(values.mean(axis=0) - expected) < allowed).all()


@EVERY_UNIT
@EVERY_FAMILY
@pytest.mark.parametrize("method", ["gibbs", "pt"])
def test_samples(estimator, units, method):
    model, _, _ = tiny(estimator, units, n_temperatures=3)
    drawn = model.sample(N, random_state=0, n_steps=40, method=method)
    assert_moments(units_of(model, drawn), *Oracle.of(model).moments())


@EVERY_UNIT
@pytest.mark.parametrize("estimator", FAMILIES[1:])
@pytest.mark.parametrize("method", ["gibbs", "pt", "paper"])
def test_conditional_samples(estimator, units, method):
    model, _, y = tiny(estimator, units, n_temperatures=3)
    drawn = model.sample(N, y[1], random_state=0, n_steps=40, method=method)
    moments = Oracle.of(model).moments(y=targets_of(model, y)[1])
    assert_moments(units_of(model, drawn), *moments)


def test_label_strength_is_the_power_of_the_outcome():
    model, _, _ = tiny(SRBMClassifier)
    oracle = Oracle.of(model)
    weights = np.exp(
        oracle.log_hidden_weights() + 4 * oracle.log_outcome(oracle.logits(oracle.hidden), 2)
    )
    drawn = model.sample(N, 2, random_state=0, n_steps=40, label_strength=4, draw=False)
    expected = weights @ oracle.visible_means(oracle.hidden) / weights.sum()
    assert_allclose(drawn.mean(axis=0), expected, atol=0.01)


@pytest.mark.parametrize("estimator", [RBM, ClassRBM])
def test_a_gibbs_step_leaves_the_model_stationary(estimator):
    model, _, _ = tiny(estimator)
    states = bits(5)
    chances = np.exp(Oracle.of(model).log_likelihood(states))
    rows = start = states[np.random.default_rng(0).choice(32, 100_000, p=chances)]
    for _ in range(3):
        rows = model.gibbs(rows)
    assert (rows != start).any(axis=1).mean() > 0.5
    counts = np.bincount((rows @ 2 ** np.arange(4, -1, -1)).astype(int), minlength=32)
    assert chisquare(counts, chances * len(rows)).pvalue > 1e-3


def test_sixteen_bit_weights_keep_the_distribution():
    """Ten separate copies of a small model are wide enough to take that path."""
    small = tiny(RBM)[0]
    model = RBM(
        40,
        visible="bernoulli",
        sampler="pcd",
        learning_rate=1,
        batch_size=N,
        n_gibbs_steps=30,
        n_iter=0,
    )
    model.fit(np.eye(50))
    model.components_ = np.kron(np.eye(10), small.components_)
    model.intercept_hidden_ = np.tile(small.intercept_hidden_, 10)
    model.intercept_visible_ = before = np.tile(small.intercept_visible_, 10)
    first, second = Oracle.of(small).moments()
    assert_moments(model.sample(N, random_state=0, n_steps=30).reshape(-1, 5), first, second)
    model.partial_fit(np.zeros((1, 50)))  # so the step is minus the chains' mean
    assert_allclose(
        (before - model.intercept_visible_).reshape(10, 5).mean(axis=0), first, atol=0.004
    )


def two_distant_modes(**parameters):
    model = RBM(n_components=4, n_iter=0, **parameters).fit(np.eye(12))
    model.components_, model.intercept_visible_, model.intercept_hidden_ = 3, -6, -17.7
    model._network["base_bias"][:] = 0
    return model, Oracle.of(model).moments()[0].mean()


def test_tempering_crosses_between_modes_that_gibbs_cannot():
    model, expected = two_distant_modes(n_temperatures=16)
    assert abs(model.sample(2000, None, 0, n_steps=300, method="paper").mean() - expected) > 0.1
    drawn, swap_rate = model.sample(2000, None, 0, n_steps=300, method="pt", return_swap_rate=True)
    assert drawn.mean() == pytest.approx(expected, abs=0.04)
    assert 0.3 < swap_rate < 1


def test_tempered_training_chains_follow_the_model():
    model, expected = two_distant_modes(
        sampler="pt", n_temperatures=16, n_gibbs_steps=300, batch_size=2000, learning_rate=1e-9
    )
    model.partial_fit(np.eye(12))
    assert model.h_samples_[-2000:].mean() == pytest.approx(expected, abs=0.04)
    assert 0.3 < model.history_[-1]["swap_rate"] < 1


@EVERY_UNIT
@EVERY_FAMILY
@pytest.mark.parametrize("given_y", [False, True])
def test_imputations(estimator, units, given_y):
    model, X, y = tiny(estimator, units)
    row = X[1].copy()
    row[: max(1, len(row) - 2)] = np.nan
    given_y &= estimator is not RBM
    v = units_of(model, row[None])[0]
    gaps = np.isnan(v)
    first, second = Oracle.of(model).moments(v, targets_of(model, y)[1] if given_y else None)

    labels = np.repeat(y[1:2], N, axis=0) if given_y else None
    drawn = model.impute(np.tile(row, (N, 1)), labels, draw=True, n_steps=30, random_state=0)
    assert_array_equal(drawn[:, ~np.isnan(row)], np.tile(row[~np.isnan(row)], (N, 1)))
    assert_moments(units_of(model, drawn)[:, gaps], first[gaps], second[np.ix_(gaps, gaps)])

    filled = model.impute(row[None], y[1:2] if given_y else None, n_steps=50_000)
    expected = model._encoding.decode(np.where(gaps, first, v)[None])
    assert_allclose((filled - expected) / model._encoding.span, 0, atol=0.025)


def test_seeds():
    model, X, _ = tiny(RBM, "mixed")
    assert_array_equal(model.sample(9, random_state=1), model.sample(9, random_state=1))
    assert not np.array_equal(model.sample(9, random_state=1), model.sample(9, random_state=2))
    X[::2, 1] = np.nan
    assert_array_equal(model.impute(X), model.impute(X))
    assert not np.array_equal(model.impute(X, draw=True), model.impute(X, draw=True))


@pytest.mark.parametrize("estimator", [SRBMClassifier, ClassRBM])
@pytest.mark.parametrize("objective", ["generative", "hybrid"])
def test_digits_are_drawn_as_asked(digits, estimator, objective):
    X, _, y, _ = digits
    asked = np.arange(300) % 10
    drawn = estimator(objective=objective, random_state=0).fit(X, y).sample(300, asked, 0)
    assert 0 <= drawn.min() < 1 < 15 < drawn.max() <= 16
    assert SVC().fit(X, y).score(drawn, asked) > 0.85


def test_imputed_digits_beat_column_means(digits):
    X, X_test, _, _ = digits
    hidden = np.random.default_rng(0).random(X_test.shape) < 0.3
    filled = RBM(random_state=0).fit(X).impute(np.where(hidden, np.nan, X_test))
    error = np.sqrt(((filled - X_test) ** 2)[hidden].mean())
    assert error < 0.75 * np.sqrt(((X.mean(axis=0) - X_test) ** 2)[hidden].mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": 0}, "n_samples"),
        ({"y": 7}, "not one of the classes"),
        ({"n_samples": 3, "y": [0, 1]}, "3 are needed"),
        ({"method": "best"}, "method"),
        ({"y": 0, "label_strength": -1}, "label_strength"),
        ({"return_swap_rate": True}, "'pt'"),
    ],
)
def test_bad_sampling_options(options, message):
    with pytest.raises(ValueError, match=message):
        tiny(SRBMClassifier)[0].sample(**options)


def test_samples_of_a_skewed_column_have_its_quantiles():
    X = np.random.default_rng(0).lognormal(10, 1.2, (3000, 3))
    drawn, shares = RBM(random_state=0).fit(X).sample(3000, None, 0), [0.1, 0.5, 0.9]
    assert_allclose(np.quantile(drawn, shares, axis=0), np.quantile(X, shares, axis=0), rtol=0.2)
