import numpy as np
import pytest
from helpers import targets_of, tiny
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, differences
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp

from fastrbm import SRBMClassifier, SRBMRegressor

BOTH = pytest.mark.parametrize("estimator", [SRBMClassifier, SRBMRegressor])


def best_nearby(oracle, mu, v, target, order):
    """The bound that a general optimiser reaches from `mu`."""
    start = logit(np.clip(mu, 1e-9, 1 - 1e-9))
    return -minimize(lambda x: -oracle.bound(expit(x), v, target, order), start).fun


@BOTH
@pytest.mark.parametrize("growth", [1, 3])
def test_gibbs_reaches_the_exact_posterior(estimator, growth):
    model, X, y = tiny(estimator, n_hidden=7, scale=0.6, inference="gibbs")
    model.coef_ *= growth if estimator is SRBMClassifier else growth**0.5
    oracle = Oracle.of(model)
    exact = [
        oracle.hidden_distribution(v, target) @ oracle.hidden
        for v, target in zip(X[:20], targets_of(model, y[:20]), strict=True)
    ]
    assert np.abs(exact - model.transform(X[:20])).max() > 0.2
    assert_allclose(model.posterior(X[:20], y[:20], n_sweeps=40_000), exact, atol=0.015)


def test_gibbs_survives_logits_that_overflow_exp():
    model, X, y = tiny(SRBMClassifier, n_hidden=6, inference="gibbs")
    model.coef_[:, :2] = [[200, -150], [-100, 0], [0, 120]]
    oracle = Oracle.of(model)
    exact = [oracle.hidden_distribution(v, 0) @ oracle.hidden for v in X[:8]]
    assert_allclose(model.posterior(X[:8], 0 * y[:8], n_sweeps=20_000), exact, atol=0.02)


@BOTH
@pytest.mark.parametrize("growth", [0.1, 1, 10, 100])
@pytest.mark.parametrize("order", [1, 2])
def test_mean_field_is_at_an_optimum_however_large_theta(estimator, growth, order):
    model, X, y = tiny(estimator, n_hidden=20, inference=f"mf{order}")
    model.coef_ *= growth
    oracle = Oracle.of(model)
    # With weights near 100, the second-order bound has ridges too narrow for float32.
    slack = 2e-2 if (order, growth) == (2, 100) else 2e-3
    rows = zip(model.posterior(X, y)[:8], X, targets_of(model, y), strict=False)
    for mu, v, target in rows:
        bound = oracle.bound(mu, v, target, order)
        assert bound > best_nearby(oracle, mu, v, target, order) - slack * (1 + abs(bound))


@BOTH
@pytest.mark.parametrize("order", [1, 2])
def test_mean_field_is_a_fixed_point(estimator, order):
    model, X, y = tiny(estimator, n_hidden=9, inference=f"mf{order}")
    oracle = Oracle.of(model)
    for mu, v, target in zip(model.posterior(X, y)[:10], X, targets_of(model, y), strict=False):
        slope = differences(lambda x, v=v, t=target: oracle.bound(expit(x), v, t, order), logit(mu))
        assert np.abs(slope).max() < 5e-4


def test_second_order_regression_bounds_the_evidence_from_below():
    model, X, y = tiny(SRBMRegressor, n_hidden=8, scale=0.5, inference="mf2")
    oracle = Oracle.of(model)
    for mu, v, target in zip(model.posterior(X, y), X, targets_of(model, y), strict=True):
        evidence = logsumexp(oracle.log_hidden_weights(v, target)) - logsumexp(
            oracle.log_hidden_weights(v)
        )
        assert evidence - 0.5 < oracle.bound(mu, v, target, 2) <= evidence


@BOTH
@pytest.mark.parametrize("inference", ["mf1", "mf2", "gibbs"])
def test_a_row_does_not_depend_on_its_batch(estimator, inference):
    model, X, y = tiny(estimator, n_hidden=70, inference=inference)
    assert_array_equal(model.posterior(X[17:20], y[17:20]), model.posterior(X, y)[17:20])


def test_mean_field_with_hundreds_of_classes():
    generator = np.random.default_rng(0)
    X, y = generator.integers(0, 2, (300, 8)), np.arange(300)
    model = SRBMClassifier(n_components=30, n_iter=0).fit(X, y)
    model.coef_ = 3 * generator.normal(size=model.coef_.shape)
    oracle = Oracle.of(model)
    for mu, v, label in zip(model.posterior(X[:4], y[:4]), X, y, strict=False):
        assert oracle.bound(mu, v, label, 1) > best_nearby(oracle, mu, v, label, 1) - 1e-3
