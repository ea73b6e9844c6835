"""One step of the native loop against finite differences of the enumerated objective."""

import numpy as np
import pytest
from helpers import UNITS, targets_of, tiny, units_of
from numpy.testing import assert_allclose
from oracle import PARAMETERS, Oracle, differences
from scipy import sparse
from scipy.special import expit, log_softmax
from sklearn.base import is_regressor

from fastrbm import RBM, SLRBM, ClassRBM, GraphRBM, SRBMClassifier, SRBMRegressor

RATE = 2**-6
PLAIN_SGD = {
    "optimizer": "sgd",
    "learning_rate": RATE,
    "momentum": 0.0,
    "schedule": "constant",
    "weight_decay": 0.0,
    "centering": False,
    "batch_size": 40_000,
    "shuffle": False,
}
NO_DROPOUT = {"dropout": 0.0, "input_dropout": 0.0}


def measured_gradient(model, X, y, weights=None, copies=1):
    before = Oracle.of(model)
    rates = model._settings(len(X), True, streaming=True).relative_rates
    weights = None if weights is None else np.repeat(weights, copies)
    model.partial_fit(np.repeat(X, copies, axis=0), np.repeat(y, copies, axis=0), None, weights)
    after = Oracle.of(model)
    return {
        name: (getattr(after, name) - getattr(before, name)) / (RATE * rates.get(section, 1))
        for name, section in PARAMETERS.items()
    }


def assert_same_gradient(measured, expected, tolerance):
    assert max(np.abs(part).max(initial=0) for part in expected.values()) > 5 * tolerance
    for name in expected:
        assert_allclose(measured[name], expected[name], atol=tolerance, err_msg=name)


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("estimator", [SRBMClassifier, SRBMRegressor, ClassRBM])
def test_weighted_discriminative_gradient(estimator, units):
    model, X, y = tiny(estimator, units, objective="discriminative", **PLAIN_SGD, **NO_DROPOUT)
    X, y, weights = X[:9], y[:9], np.arange(9.0)
    rows = list(zip(units_of(model, X), targets_of(model, y), strict=True))
    expected = Oracle.of(model).gradient(
        lambda oracle: np.average([oracle.log_predictive(v, t) for v, t in rows], weights=weights)
    )
    assert_same_gradient(measured_gradient(model, X, y, weights), expected, 2e-4)


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("sampler", ["cd", "pcd"])
@pytest.mark.parametrize("estimator", [RBM, SRBMClassifier, SRBMRegressor, ClassRBM])
def test_generative_gradient(estimator, sampler, units, monkeypatch):
    monkeypatch.setattr("fastrbm._srbm.TRAINING_EFFORT", (0.0, 12))
    options = {} if estimator is RBM else {"objective": "generative"}
    options |= {} if estimator in (RBM, ClassRBM) else {"inference": "gibbs"}
    model, X, y = tiny(estimator, units, sampler=sampler, n_gibbs_steps=15, **options, **PLAIN_SGD)
    X, y, weights = X[:4], y[:4], np.array([1, 2, 0, 1.5])
    v, targets = units_of(model, X), None if estimator is RBM else targets_of(model, y)
    expected = Oracle.of(model).gradient(
        lambda oracle: np.average(oracle.log_likelihood(v, targets), weights=weights)
    )
    assert_same_gradient(measured_gradient(model, X, y, weights, 10_000), expected, 0.04)


@pytest.mark.parametrize("estimator", [RBM, SRBMClassifier, ClassRBM])
def test_missing_cells_and_labels_are_summed_out(estimator):
    options = {} if estimator is RBM else {"objective": "generative", "semi_supervised": True}
    model, X, y = tiny(estimator, "mixed", scale=0.5, n_gibbs_steps=15, **options, **PLAIN_SGD)
    X, y = X[:4], np.full(4, -1)
    X[[0, 1, 2, 2], [0, 1, 2, 4]] = np.nan
    v = units_of(model, X)
    expected = Oracle.of(model).gradient(lambda oracle: oracle.log_likelihood(v).mean())
    assert_same_gradient(measured_gradient(model, X, y, copies=10_000), expected, 0.025)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("estimator", [SRBMClassifier, SRBMRegressor])
def test_mean_field_gradient_is_that_of_its_own_bound(estimator, order, monkeypatch):
    monkeypatch.setattr("fastrbm._srbm.TRAINING_EFFORT", (1e-5, 1))
    model, X, y = tiny(
        estimator, objective="generative", inference=f"mf{order}", n_gibbs_steps=15, **PLAIN_SGD
    )
    X, y = X[:4], y[:4]
    rows = list(zip(model.posterior(X, y), X, targets_of(model, y), strict=True))
    expected = Oracle.of(model).gradient(
        lambda oracle: (
            np.mean([oracle.bound(*row, order) for row in rows]) + oracle.log_likelihood(X).mean()
        )
    )
    measured = measured_gradient(model, X, y, copies=10_000)
    assert_same_gradient(measured, expected, 0.015)
    # These have no negative phase, and so no noise.
    outcome = ["theta", "beta"] + ["outcome_log_variance"] * is_regressor(model)
    assert_same_gradient(measured, {name: expected[name] for name in outcome}, 1e-3)


def test_hybrid_gradient_mixes_the_two():
    model, X, y = tiny(
        ClassRBM,
        generative_weight=0.5,
        generative_fraction=1.0,
        n_gibbs_steps=15,
        **PLAIN_SGD,
        **NO_DROPOUT,
    )
    X, y = X[:4], y[:4]
    expected = Oracle.of(model).gradient(
        lambda oracle: (
            np.mean([oracle.log_predictive(v, t) for v, t in zip(X, y, strict=True)])
            + 0.5 * oracle.log_likelihood(X, y).mean()
        )
    )
    assert_same_gradient(measured_gradient(model, X, y, copies=10_000), expected, 0.01)


def test_dropout_gradient_averages_over_masks():
    model, _, y = tiny(
        SRBMClassifier, objective="discriminative", dropout=0.25, input_dropout=0.5, **PLAIN_SGD
    )
    v, label = np.array([1.0, 0, 1, 1, 0]), 1
    masks = Oracle.of(model).hidden
    chances = np.where(masks, 0.75, 0.25).prod(axis=1)
    inputs = np.zeros((8, 5))
    inputs[:, v > 0] = 2 * masks[:8, 1:]

    def objective(oracle):
        features = expit(oracle.field(inputs))[:, None] * masks / 0.75
        return (oracle.log_outcome(oracle.logits(features), label) @ chances).mean()

    expected = Oracle.of(model).gradient(objective)
    assert_same_gradient(measured_gradient(model, v[None], y[1:2], copies=40_000), expected, 0.02)


def extra_weight_gradient(make, train):
    """What a graph term adds to a step that shares all its random numbers with a plain one."""
    steps = []
    for weight in 0.0, 1.0:
        model = make(weight)
        train(model)
        steps.append(model.components_.T.astype(float) / RATE)
    return steps[1] - steps[0]


def test_signed_gradient():
    model, X, y = tiny(SLRBM, **PLAIN_SGD)
    centres, oracle = np.random.default_rng(0).random((3, 4)), Oracle.of(model)

    def make(weight):
        model = tiny(SLRBM, graph_weight=weight, **PLAIN_SGD)[0]
        model._state.centres["theta"][:] = centres
        return model

    def objective(W):
        sharpness = model._sharpness(4)
        distances = ((expit(X @ W + oracle.b)[:, None] - centres) ** 2).sum(axis=2)
        return log_softmax(-sharpness * distances, axis=1)[np.arange(len(y)), y].mean() / sharpness

    measured = extra_weight_gradient(make, lambda model: model.partial_fit(X, y))
    assert_allclose(measured, differences(objective, oracle.W), atol=1e-4)


def test_literal_signed_rule_shifts_both_phases_by_delta():
    model, X, y = tiny(SLRBM, rule="paper", graph_weight=0.01, sampler="cd", **PLAIN_SGD)
    model.intercept_visible_ = [60, -60, 60, 60, -60]  # so that the reconstruction is certain
    oracle, rebuilt = Oracle.of(model), np.array([1.0, 0, 1, 1, 0])
    phi = np.where(y[:, None] == y, 1, -1) - np.eye(len(y))
    shift = -0.01 * phi @ (1 - 2 * expit(oracle.field(X)))
    expected = (expit(oracle.field(X) + shift) - expit(oracle.field(rebuilt) + shift)).mean(axis=0)
    assert np.abs(shift).max() > 0.05
    assert_allclose(measured_gradient(model, X, y)["b"], expected, atol=1e-4)


def test_neighbour_gradient():
    slow = PLAIN_SGD | {"warm_start": True}
    model, X, _ = tiny(GraphRBM, **slow)
    graph = sparse.random_array((60, 60), density=0.1, rng=0)
    graph = graph + graph.T
    # The first epoch only records the hidden means; the second is pulled toward them.
    stored = model.transform(X)
    oracle = Oracle.of(model.set_params(n_iter=1, graph_weight=0.0).fit(X, graph=graph))

    def objective(W):
        distances = ((expit(X @ W + oracle.b)[:, None] - stored) ** 2).sum(axis=2)
        return -(graph.toarray() * distances).sum() / len(X)

    measured = extra_weight_gradient(
        lambda weight: tiny(GraphRBM, graph_weight=weight, **slow)[0],
        lambda model: model.set_params(n_iter=2).fit(X, graph=graph),
    )
    assert_allclose(measured, differences(objective, oracle.W), atol=2e-4)


@pytest.mark.parametrize("centering", [False, True])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_optimisers_decay_and_centring(optimizer, centering):
    options = {"optimizer": optimizer, "momentum": 0.8, "weight_decay": 0.5, "centering": centering}
    model, X, y = tiny(
        SRBMClassifier, objective="discriminative", **PLAIN_SGD | options, **NO_DROPOUT
    )
    mean, velocity, square = X.mean(axis=0), 0, 0
    for count in range(1, 5):
        before = Oracle.of(model)
        gradient = before.gradient(
            lambda oracle: np.mean([oracle.log_predictive(v, t) for v, t in zip(X, y, strict=True)])
        )
        slope = np.vstack(
            [gradient["W"] - centering * np.outer(mean, gradient["b"]), gradient["b"]]
        )
        if optimizer == "sgd":
            direction = velocity = 0.8 * velocity + slope
        else:
            velocity, square = 0.8 * velocity + 0.2 * slope, 0.999 * square + 0.001 * slope**2
            direction = velocity / (1 - 0.8**count) / np.sqrt(square / (1 - 0.999**count))
        expected = direction[:-1] - 0.5 * before.W
        measured = measured_gradient(model, X, y)
        assert_allclose(measured["W"], expected, atol=3e-3)
        assert_allclose(measured["b"], direction[-1] - centering * mean @ expected, atol=3e-3)


def test_sparsity_pulls_the_hidden_means_toward_the_target(digits):
    steps = []
    for target in None, 0.05:
        model, X, y = tiny(RBM, sparsity_target=target, sparsity_weight=2.0, **PLAIN_SGD)
        steps.append(measured_gradient(model, X, y)["b"])
    assert_allclose(steps[1] - steps[0], 2 * (0.05 - 0.5), atol=1e-3)
    options = {"n_components": 32, "n_iter": 20, "random_state": 0}
    plain = RBM(**options).fit_transform(digits[0])
    assert RBM(sparsity_target=0.05, **options).fit_transform(digits[0]).mean() < plain.mean() / 2
