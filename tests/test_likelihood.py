import numpy as np
import pytest
from helpers import FAMILIES, UNITS, targets_of, tiny, units_of
from numpy.testing import assert_allclose
from oracle import Oracle
from scipy.special import logsumexp
from sklearn.base import is_regressor
from sklearn.metrics import roc_auc_score

from fastrbm import RBM, SRBMClassifier, SRBMRegressor

EVERY_UNIT = pytest.mark.parametrize("units", UNITS)
EVERY_FAMILY = pytest.mark.parametrize("estimator", FAMILIES)


@EVERY_UNIT
@EVERY_FAMILY
@pytest.mark.parametrize("n_hidden", [3, 8])  # so that each layer is the smaller once
def test_exact_likelihood(estimator, units, n_hidden):
    model, X, y = tiny(estimator, units, n_hidden)
    oracle, v = Oracle.of(model), units_of(model, X)
    jacobian = -np.log(model._encoding.span).sum()
    assert_allclose(model.log_likelihood(X), oracle.log_likelihood(v) + jacobian, atol=1e-4)
    assert_allclose(
        -model.free_energy(X), oracle.log_likelihood(v) + oracle.log_partition(), atol=1e-4
    )
    if estimator is not RBM:
        jacobian -= np.log(y.std(axis=0)).sum() if is_regressor(model) else 0
        expected = oracle.log_likelihood(v, targets_of(model, y)) + jacobian
        assert_allclose(model.log_likelihood(X, y=y), expected, atol=1e-4)


def test_the_density_of_a_warped_column_integrates_to_one():
    X = np.random.default_rng(0).lognormal(size=(2000, 1))
    model = RBM(n_components=4, n_iter=5, random_state=0).fit(X)
    assert model._encoding.warped
    grid = np.sinh(np.linspace(-9, 9, 20_001))
    assert np.trapezoid(np.exp(model.log_likelihood(grid[:, None])), grid) == pytest.approx(
        1, abs=1e-3
    )


def test_sampled_outcome_term_of_a_larger_model():
    model, X, y = tiny(SRBMClassifier, n_hidden=17, scale=0.3)
    expected = Oracle.of(model).log_likelihood(X[:3], y[:3])
    assert_allclose(model.log_likelihood(X[:3], y=y[:3]), expected, atol=0.05)


@EVERY_UNIT
@EVERY_FAMILY
@pytest.mark.parametrize("method", ["ais", "reverse_ais"])
def test_annealing_is_within_a_tenth_of_a_nat(estimator, units, method):
    model, X, _ = tiny(estimator, units, n_hidden=8)
    estimate = model.log_partition(method, X, n_steps=3000)
    assert estimate.value == pytest.approx(Oracle.of(model).log_partition(), abs=0.1)
    assert 0 < estimate.standard_error < 0.05


def test_the_partition_function_is_cached_until_the_weights_change():
    model, _, _ = tiny(RBM)
    first = model.log_partition("ais", n_steps=100)
    assert model.log_partition("ais", n_steps=100) is first
    model.components_[0, 0] += 1
    assert model.log_partition("ais", n_steps=100).value != first.value


@EVERY_UNIT
@pytest.mark.parametrize("estimator", [RBM, SRBMRegressor])
def test_pseudo_likelihood(estimator, units):
    model, X, _ = tiny(estimator, units)
    oracle, expected = Oracle.of(model), np.zeros(10)
    for row, v in enumerate(units_of(model, X[:10])):
        for _, column in oracle.columns:
            rest = v.copy()
            rest[column] = np.nan
            expected[row] += logsumexp(oracle.log_hidden_weights(v))
            expected[row] -= logsumexp(oracle.log_hidden_weights(rest))
    assert_allclose(model.score_samples(X[:10]), expected, atol=2e-3)


def test_scores_find_anomalies(digits):
    X, X_test, _, _ = digits
    model = RBM(random_state=0).fit(X)
    rows, normal = (
        np.vstack([X_test, X_test.reshape(-1, 8, 8).swapaxes(1, 2).reshape(-1, 64)]),
        np.repeat([1, 0], len(X_test)),
    )
    assert roc_auc_score(normal, model.score_samples(rows)) > 0.9
    assert roc_auc_score(normal, -model.free_energy(rows)) > 0.9


def test_refusals(digits):
    model = RBM(n_components=40, n_iter=1).fit(digits[0])
    with pytest.raises(ValueError, match="at most 2"):
        model.log_likelihood(digits[1], "exact")
    with pytest.raises(ValueError, match="complete rows"):
        model.log_likelihood(np.full((1, 64), np.nan))
    with pytest.raises(ValueError, match="no outcome"):
        model.log_likelihood(digits[1], y=digits[3])
