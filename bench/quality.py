"""Test error at default settings, on unprocessed input, beside scikit-learn's defaults.

Errors are percent wrong or RMSE, as mean ± deviation over three seeds, with the fit time.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    documents,
    error,
    images,
    parser,
    print_table,
    split,
    spread,
    table,
    timed,
    with_validation,
)
from scipy import sparse
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils import Bunch
from study import Study

from fastrbm import SRBMClassifier, SRBMRegressor

REGRESSION = ("diabetes", "pol", "california_housing", "blogfeedback")
SVM_ROWS = 10_000  # its time grows with the square of the rows
MODELS = ["fastrbm", "MLP", "linear", "SVM", "boosting"]


def pixels(folder: Path, name: str) -> Bunch:
    data = images(folder, name)
    return Bunch(
        **{
            key: np.uint8(np.round(255 * part)) if key[0] == "X" else part
            for key, part in data.items()
        }
    )


def data_sets(folder: Path | None) -> dict[str, Callable[[], Bunch]]:
    sets = {
        name: partial(split, *getattr(datasets, f"load_{name}")(return_X_y=True))
        for name in ("iris", "wine", "breast_cancer", "digits", "diabetes")
    }
    if folder is not None:
        sets |= {name: partial(table, folder, name) for name in ("mushroom", *REGRESSION[1:])}
        sets |= {name: partial(pixels, folder, name) for name in ("mnist", "fashion_mnist")}
        sets["20news"] = partial(documents, folder, binary=False)
    return sets


def make(name: str, regression: bool, is_sparse: bool, seed: int) -> Any:
    kinds = {
        "fastrbm": (SRBMClassifier, SRBMRegressor),
        "MLP": (MLPClassifier, MLPRegressor),
        "linear": (LogisticRegression, Ridge),
        "SVM": (SVC, SVR),
        "boosting": (HistGradientBoostingClassifier, HistGradientBoostingRegressor),
    }
    model = kinds[name][regression]()
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    if name in ("fastrbm", "boosting"):
        return model
    model = make_pipeline(StandardScaler(with_mean=not is_sparse), model)
    return TransformedTargetRegressor(model, transformer=StandardScaler()) if regression else model


def measure(name: str, data: Bunch, regression: bool, seeds: int) -> dict[str, Any]:
    (X, y), X_test = with_validation(data), data.X_test
    if name == "SVM" and len(y) > SVM_ROWS:
        rows = np.random.default_rng(0).choice(len(y), SVM_ROWS, replace=False)
        X, y = X[rows], y[rows]
    errors, times = [], []
    # Two are deterministic, and boosting takes many minutes on wide data.
    once = name in ("linear", "SVM") or (name == "boosting" and X.shape[1] > 500)
    for seed in range(1 if once else seeds):
        seconds, model = timed(partial(make(name, regression, sparse.issparse(X), seed).fit, X, y))
        errors.append(error(model, X_test, data.y_test))
        times.append(seconds)
    return {"errors": errors, "seconds": float(np.median(times))}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options.add_argument("--sets", nargs="+", help="the names in the table's first column")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    study, rows, pairs = Study("quality", arguments), [], []
    for title, load in data_sets(arguments.data).items():
        if title not in (arguments.sets or (["iris", "diabetes"] if arguments.quick else [title])):
            continue
        data, row, means = load(), {"data": title}, {}
        for name in arguments.models:
            if name == "boosting" and sparse.issparse(data.X_train):
                continue  # it takes no sparse input
            compute = partial(measure, name, data, title in REGRESSION, 1 if arguments.quick else 3)
            result = study.measure(f"{title} {name}", compute)
            row[name], means[name] = (
                f"{spread(result['errors'])} ({result['seconds']:.1f} s)",
                np.mean(result["errors"]),
            )
        rows.append(row)
        if {"fastrbm", "MLP"} <= means.keys():
            pairs.append((means["fastrbm"], means["MLP"]))
    print_table(rows)
    wins = sum(ours <= theirs + 1e-9 for ours, theirs in pairs)
    losses = sum(ours > 1.1 * theirs for ours, theirs in pairs)
    print(f"Of {len(pairs)} sets: as good as the MLP on {wins}, over 10% worse on {losses}")


if __name__ == "__main__":
    main()
