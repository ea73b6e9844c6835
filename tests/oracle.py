"""The mathematics in plain float64 NumPy, by enumeration wherever possible."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax, xlogy

from fastrbm import ClassRBM

PARAMETERS = {
    "W": "weights",
    "a": "visible_bias",
    "b": "hidden_bias",
    "log_variance": "log_variance",
    "theta": "theta",
    "beta": "beta",
    "outcome_log_variance": "outcome_log_variance",
}


def bits(n):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n)))


@dataclass
class Oracle:
    """Rows `v` are visible units. `outcome` is None, "softmax", "gaussian" or "joint"."""

    columns: list  # (kind, slice of units)
    outcome: str | None
    W: np.ndarray
    a: np.ndarray
    b: np.ndarray
    log_variance: np.ndarray
    theta: np.ndarray
    beta: np.ndarray
    outcome_log_variance: np.ndarray

    @classmethod
    def of(cls, model):
        encoding = model._encoding
        columns = [
            (kind, slice(first, first + size))
            for kind, first, size in zip(
                encoding.kinds, encoding.starts, encoding.sizes, strict=True
            )
        ]
        outcome = None
        if hasattr(model, "predict"):
            outcome = "softmax" if hasattr(model, "classes_") else "gaussian"
            outcome = "joint" if isinstance(model, ClassRBM) else outcome
        network = model._network.copy()
        values = {name: network[part].astype(float) for name, part in PARAMETERS.items()}
        return cls(columns, outcome, **values)

    @property
    def hidden(self):
        return bits(len(self.b))

    @property
    def variance(self):
        return np.exp(self.log_variance)

    def field(self, v):
        return v @ self.W + self.b

    def logits(self, h):
        return h @ self.theta.T + self.beta

    def log_outcome(self, z, y):
        """log p(y | z) for one y and any number of z."""
        if self.outcome != "gaussian":
            return log_softmax(z, axis=-1)[..., int(np.ravel(y)[0])]
        variance = np.exp(self.outcome_log_variance)
        return -0.5 * ((y - z) ** 2 / variance + np.log(2 * np.pi * variance)).sum(axis=-1)

    def column_log_normalisers(self, fields):
        parts = []
        for kind, units in self.columns:
            field, variance = fields[:, units], self.variance[units]
            if kind == "bernoulli":
                parts.append(np.logaddexp(0, field[:, 0]))
            elif kind == "categorical":
                parts.append(logsumexp(field, axis=1))
            else:
                parts.append(0.5 * (variance * field**2 + np.log(2 * np.pi * variance))[:, 0])
        return np.array(parts).T

    def visible_means(self, h):
        fields = h @ self.W.T + self.a
        for kind, units in self.columns:
            if kind == "bernoulli":
                fields[:, units] = expit(fields[:, units])
            elif kind == "categorical":
                fields[:, units] = softmax(fields[:, units], axis=1)
            else:
                fields[:, units] *= self.variance[units]
        return fields

    def log_hidden_weights(self, v=None, y=None):
        """log of Z p(h, the observed units of v, y) for every h; NaN and None are summed out."""
        h = self.hidden
        fields = h @ self.W.T + self.a
        total, normalisers = h @ self.b, self.column_log_normalisers(fields)
        for column, (kind, units) in enumerate(self.columns):
            if v is None or np.isnan(v[units]).any():
                total += normalisers[:, column]
            else:
                total += fields[:, units] @ v[units]
                total -= (kind == "gaussian") * (v[units] ** 2 / self.variance[units]).sum() / 2
        if self.outcome == "joint":
            total += logsumexp(self.logits(h), axis=1)
        return total if y is None else total + self.log_outcome(self.logits(h), y)

    def hidden_distribution(self, v=None, y=None):
        return softmax(self.log_hidden_weights(v, y))

    def log_partition(self):
        return logsumexp(self.log_hidden_weights())

    def log_likelihood(self, rows, labels=None):
        labels = [None] * len(rows) if labels is None else labels
        weights = [
            logsumexp(self.log_hidden_weights(v, y)) for v, y in zip(rows, labels, strict=True)
        ]
        return np.array(weights) - self.log_partition()

    def moments(self, v=None, y=None):
        """E[v] and E[v v^T]; right for the units that are not observed."""
        p, means = self.hidden_distribution(v, y), self.visible_means(self.hidden)
        first, second = p @ means, means.T @ (p[:, None] * means)
        for kind, units in self.columns:
            if kind == "gaussian":
                second[units, units] += self.variance[units]
            else:
                second[units, units] = np.diag(first[units])
        return first, second

    def log_predictive(self, v, y):
        """log p(y | v) as the model predicts it."""
        if self.outcome == "joint":
            return logsumexp(self.log_hidden_weights(v, y)) - logsumexp(self.log_hidden_weights(v))
        return self.log_outcome(self.logits(expit(self.field(v))), y)

    def bound(self, mu, v, y, order):
        """The paper's evidence bound on log p(y | v)."""
        field, z = self.field(v), self.logits(mu)
        entropy = -(xlogy(mu, mu) + xlogy(1 - mu, 1 - mu)).sum()
        total = mu @ field - np.logaddexp(0, field).sum() + entropy + self.log_outcome(z, y)
        if order == 1:
            return total
        if self.outcome == "gaussian":
            curvature = np.exp(-self.outcome_log_variance) @ self.theta**2
        else:
            curvature = softmax(z) @ self.theta**2 - (softmax(z) @ self.theta) ** 2
        return total - (mu * (1 - mu)) @ curvature / 2

    def gradient(self, objective):
        """Central differences of objective(oracle), by parameter."""
        return {
            name: differences(
                lambda x, n=name: objective(replace(self, **{n: x})), getattr(self, name)
            )
            for name in PARAMETERS
        }


def differences(function, x, step=1e-5):
    slopes = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        change = np.zeros_like(x)
        change[index] = step
        slopes[index] = (function(x + change) - function(x - change)) / (2 * step)
    return slopes
