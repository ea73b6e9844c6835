"""Small models with known parameters, and data for them."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from sklearn.base import is_regressor

from fastrbm import RBM, SLRBM, SRBM, ClassRBM, GraphRBM, SRBMClassifier, SRBMRegressor
from fastrbm._native.inference import Quantity

ESTIMATORS = [RBM, SRBM, SRBMClassifier, SRBMRegressor, ClassRBM, SLRBM, GraphRBM]
FAMILIES = [RBM, SRBMClassifier, SRBMRegressor, ClassRBM]  # that differ once fitted
UNITS = {
    "bernoulli": ["bernoulli"] * 5,
    "gaussian": ["gaussian"] * 3,
    "categorical": ["categorical"] * 2,
    "mixed": ["bernoulli", "gaussian", "categorical", "bernoulli", "gaussian"],
}


def data_for(estimator, units, n_rows=60, seed=0):
    """Every column depends on the class, and Gaussian ones are far from standard."""
    generator = np.random.default_rng(seed)
    y = np.arange(n_rows) % 3
    columns = []
    for position, kind in enumerate(UNITS[units]):
        noise = generator.normal(size=n_rows)
        signal = (y == position % 3) * 2 + noise
        if kind == "gaussian":
            columns.append(10 + 4 * signal)
        elif kind == "categorical":
            columns.append(np.digitize(signal, [0, 1]))
        else:
            columns.append(signal > 0.7)
    if is_regressor(estimator()):
        y = 5 + 3 * np.column_stack([y, y == 1]) + generator.normal(size=(n_rows, 2))
    return np.column_stack(columns).astype(float), y


def tiny(estimator, units="bernoulli", n_hidden=4, scale=0.8, seed=0, **parameters):
    """An estimator whose parameters are random, with its X and y."""
    X, y = data_for(estimator, units)
    model = estimator(
        n_components=n_hidden, visible=UNITS[units], n_iter=0, random_state=seed, **parameters
    ).fit(X, y)
    generator = np.random.default_rng(seed)
    network = model._network = model._network.copy()
    for name in "weights", "visible_bias", "hidden_bias", "theta", "beta":
        network[name][:] = scale * generator.normal(size=network[name].shape)
    real = ~np.isnan(model.visible_variance_)
    network["log_variance"][real] = generator.uniform(-1, -0.2, real.sum())
    if is_regressor(model):
        network["outcome_log_variance"][:] = [-0.7, -0.2]
    # Samples are kept within the training range, which the enumerated model knows nothing of.
    model._encoding.low -= 1e3
    model._encoding.high += 1e3
    return model, X, y


def units_of(model, X):
    """X as visible units, with NaN where it is missing."""
    units = model._infer(Quantity.UNITS, X)
    units[np.repeat(np.isnan(X), model._encoding.sizes, axis=1)] = np.nan
    return units


def targets_of(model, y):
    return model._target.encode(y).astype(float)


def same_model(one, other):
    return np.array_equal(one._network.copy().values, other._network.copy().values)


def python(code, *arguments, **environment):
    """Starts `code` in a new interpreter that can import these helpers."""
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    return subprocess.Popen(
        [sys.executable, "-P", "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path.rstrip(os.pathsep)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_python(code, *arguments, **environment):
    with python(code, *arguments, **environment) as process:
        try:
            output, _ = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == 0, output
    return output
