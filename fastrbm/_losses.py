"""How well a model does on some rows, for early stopping and the history."""

import numpy as np
from scipy.special import softmax

from fastrbm._model import Model
from fastrbm._native.inference import Quantity
from fastrbm._training import Rows
from fastrbm._typing import Array


def _is_labels(model: Model, targets: Array) -> bool:
    return targets.shape[1] != model.network.n_outputs


def prediction_and_truth(model: Model, rows: Rows) -> tuple[Array, Array]:
    """Class probabilities beside one-hot labels, standardised targets, or rows rebuilt."""
    if not model.network.n_outputs:
        return model.infer(Quantity.RECONSTRUCTION, rows.X), model.infer(Quantity.UNITS, rows.X)
    assert rows.targets is not None
    logits = model.infer(Quantity.LOGITS, rows.X, dtype=float)
    if _is_labels(model, rows.targets):
        return softmax(logits, axis=1), rows.targets == np.arange(model.network.n_outputs)
    return logits, rows.targets


def squared_error(predicted: Array, truth: Array, weights: Array | None) -> float:
    errors = np.square(predicted - truth, dtype=float).sum(axis=1)
    return float(errors.mean() if weights is None else errors @ weights / (weights.sum() or 1))


def validation_loss(model: Model, rows: Rows) -> float:
    """The Brier score, squared error or negative pseudo-log-likelihood.

    Log loss would stop too soon: it rises with confidence while the error still falls.
    """
    if model.network.n_outputs:
        return squared_error(*prediction_and_truth(model, rows), rows.weights)
    return -float(model.infer(Quantity.PSEUDO_LIKELIHOOD, rows.X).mean())
