"""Gibbs sampling against first- and second-order mean field, for the posterior p(h | v, y).

Runs on scikit-learn's digits, or on MNIST with --data. Regression predicts the digit's value.
"""

import itertools
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from common import error, images, parser, print_table, race, split
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits

from fastrbm import SRBM

METHODS = ["gibbs", "mf1", "mf2"]
GIBBS_SWEEPS = 10
CONVERGED = 1e-4


def sigmoid(x: Any) -> Any:
    """In place; NumPy's vectorised exp is several times faster than scipy's expit."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(x, out=x), out=x)
    x += 1
    return np.reciprocal(x, out=x)


class NumpyPosterior:
    """The same inference in float32 NumPy, vectorised over the rows."""

    def __init__(self, model: SRBM, X: Any, y: Any) -> None:
        self.X, self.W, self.b = (
            X,
            np.ascontiguousarray(model.components_.T),
            model.intercept_hidden_,
        )
        self.theta, self.beta = np.ascontiguousarray(model.coef_), model.intercept_
        self.classes = model.task_ == "classification"
        if self.classes:
            self.target = np.eye(len(self.beta), dtype=np.float32)[y]
        else:  # the fixed variance is 1, in units of the standardised target
            self.target = model._target.encode(y)

    def log_outcome(self, logits: Any, target: Any) -> Any:
        if self.classes:
            return (log_softmax(logits, axis=-1) * target).sum(axis=-1)
        return -((logits - target) ** 2).sum(axis=-1) / 2

    def exact(self) -> Any:
        states = np.array(list(itertools.product([0.0, 1.0], repeat=len(self.b))))
        logits, fields = states @ self.theta.T + self.beta, self.X @ self.W + self.b
        rows = zip(fields, self.target, strict=True)
        return np.array(
            [softmax(states @ f + self.log_outcome(logits, t)) @ states for f, t in rows]
        )

    def gibbs(self) -> Any:
        """Units are rows here, so that each step works on contiguous memory."""
        generator, fields = np.random.default_rng(0), (self.X @ self.W + self.b).T.copy()
        state = (generator.random(fields.shape, np.float32) < sigmoid(fields.copy())).astype(
            np.float32
        )
        logits, total = self.theta @ state + self.beta[:, None], np.zeros_like(fields)
        fields += self.theta.T @ self.target.T
        for sweep in range(GIBBS_SWEEPS):
            for k, (theta, uniform) in enumerate(
                zip(self.theta.T, generator.random(fields.shape, np.float32), strict=True)
            ):
                logits -= theta[:, None] * state[k]
                if self.classes:
                    terms = np.exp(logits - logits.max(axis=0))
                    cost = np.log(np.exp(theta) @ terms / terms.sum(axis=0))
                else:
                    cost = theta @ logits + theta @ theta / 2
                probability = sigmoid(fields[k] - cost)
                state[k] = uniform < probability
                logits += theta[:, None] * state[k]
                if sweep >= GIBBS_SWEEPS // 2:
                    total[k] += probability
        return total.T / (GIBBS_SWEEPS - GIBBS_SWEEPS // 2)

    def mean_field(self, order: int, n_sweeps: int) -> Any:
        """The paper's update of all the units at once."""
        fields, theta = self.X @ self.W + self.b, self.theta
        mean = sigmoid(fields.copy())
        for _ in range(n_sweeps):
            logits = mean @ theta.T + self.beta
            shares = softmax(logits, axis=1) if self.classes else logits
            tilted = (self.target - shares) @ theta
            tilted += fields
            if order == 2 and self.classes:
                variance, m = mean * (1 - mean), shares @ theta
                g = variance @ (theta**2).T / 2 - (variance * m) @ theta.T
                tilted -= shares * (g - (shares * g).sum(axis=1, keepdims=True)) @ theta
                tilted += (mean - 0.5) * (shares @ theta**2 - m * m)
            elif order == 2:
                tilted += (mean - 0.5) * (theta**2).sum(axis=0)
            mean = sigmoid(tilted)
        return mean


def trained(task: str, data: Any, size: int, method: str, n_iter: int) -> SRBM:
    model = SRBM(
        task=task, objective="generative", inference=method, outcome_variance=1.0, random_state=0
    )
    return model.set_params(n_components=size, n_iter=n_iter, batch_size=100).fit(
        data.X_train, data.y_train
    )


def timings(task: str, data: Any, sizes: list[int], n_iter: int) -> list[dict[str, Any]]:
    X, y, rows = data.X_train[:1000], data.y_train[:1000], []
    for size in sizes:
        model = trained(task, data, size, "mf1", n_iter)
        reference = NumpyPosterior(model, X, y)
        for order, method in enumerate(METHODS):
            ours = partial(
                model.set_params(inference=method).posterior, X, y, n_sweeps=GIBBS_SWEEPS
            )
            theirs, n_sweeps, note = reference.gibbs, GIBBS_SWEEPS, ""
            if order:
                # Ours stops when it has converged, so NumPy gets the sweeps it needs to
                # come as near on the median row, up to ten.
                answer = ours()
                gaps = (
                    np.abs(reference.mean_field(order, n) - answer).max(axis=1)
                    for n in range(1, 11)
                )
                found = next(
                    (n for n, gap in enumerate(gaps, 1) if np.median(gap) < CONVERGED), None
                )
                n_sweeps, note = found or 10, "" if found else ", not converged"
                theirs = partial(reference.mean_field, order, n_sweeps)
            seconds = race({"ours": ours, "numpy": theirs}, 3 if size == 1000 else 1)
            rows.append(
                {
                    "outcome": task,
                    "hidden": size,
                    "method": method,
                    "µs per row": 1e6 * seconds["ours"][0] / len(y),
                    "x NumPy": seconds["numpy"][0] / seconds["ours"][0],
                    "NumPy's sweeps": f"{n_sweeps}{note}",
                }
            )
    return rows


def accuracies(task: str, data: Any, n_iter: int) -> list[dict[str, Any]]:
    small, X, y = trained(task, data, 12, "gibbs", n_iter), data.X_test[:200], data.y_test[:200]
    exact = NumpyPosterior(small, X, y).exact()
    return [
        {
            "outcome": task,
            "method": method,
            "mean distance from the exact posterior": np.abs(
                small.set_params(inference=method).posterior(X, y) - exact
            ).mean(),
            "test error (% or RMSE)": error(
                trained(task, data, 200, method, n_iter), data.X_test, data.y_test
            ),
        }
        for method in METHODS
    ]


def draw(speed: list[dict[str, Any]], quality: list[dict[str, Any]], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, 4, figsize=(15, 7), layout="constrained")
    for task, line in zip(["classification", "regression"], axes, strict=True):
        for ax, key in zip(line, ["µs per row", "x NumPy"], strict=False):
            for method in METHODS:
                rows = [row for row in speed if (row["outcome"], row["method"]) == (task, method)]
                ax.loglog(
                    [row["hidden"] for row in rows], [row[key] for row in rows], "o-", label=method
                )
            ax.set(title=f"{task}: {key}", xlabel="hidden units")
            ax.legend()
        for ax, key in zip(line[2:], list(quality[0])[2:], strict=True):
            ax.bar(
                METHODS,
                [row[key] for row in quality if row["outcome"] == task],
                color=["C0", "C1", "C2"],
            )
            ax.set(title=key)
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--plot", type=Path, default=Path("gibbs_vs_mf.png"))
    arguments = options.parse_args()
    X, y = load_digits(return_X_y=True)
    data = images(arguments.data) if arguments.data else split((X / 16).astype(np.float32), y)
    n_iter = 2 if arguments.quick or arguments.data else 40
    sizes = [30] if arguments.quick else [100, 300, 1000, 3000, 6000]
    tasks = "classification", "regression"
    speed = [row for task in tasks for row in timings(task, data, sizes, n_iter)]
    quality = [row for task in tasks for row in accuracies(task, data, 5 * n_iter)]
    print_table(speed)
    print_table(quality)
    if find_spec("matplotlib") is None:
        print('The plot needs matplotlib: pip install ".[plot]"')
    else:
        draw(speed, quality, arguments.plot)
        print(f"Saved {arguments.plot}")


if __name__ == "__main__":
    main()
