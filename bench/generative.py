"""Few labels, samples, likelihood and imputation, all at default settings unless named."""

import warnings
from functools import cache, partial
from typing import Any

import numpy as np
from common import error, images, parser, print_table, split, spread, table, timed, with_validation
from sklearn.datasets import load_digits
from sklearn.impute import KNNImputer
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neural_network import MLPClassifier
from sklearn.utils import Bunch
from study import Study

from fastrbm import RBM, SRBM, ClassRBM, plot


def few_labels(data: Bunch, estimator: Any, options: dict[str, Any], seeds: int) -> dict[str, Any]:
    (X, y), errors = (
        with_validation(data),
        {"labelled rows alone": [], "with the unlabelled rows": []},
    )
    for seed in range(seeds):
        chosen = np.random.default_rng(seed).choice(len(y), 800, replace=False)
        partly = np.full(len(y), -1)
        partly[chosen] = y[chosen]
        for found, rows in zip(errors.values(), [(X[chosen], y[chosen]), (X, partly)], strict=True):
            found.append(
                error(estimator(random_state=seed, **options).fit(*rows), data.X_test, data.y_test)
            )
    return {name: spread(found) for name, found in errors.items()}


def judged(rows: Any, labels: Any, judge: Any, X_train: Any) -> dict[str, Any]:
    return {
        "as asked, %": 100 * judge.score(rows, labels),
        "spread within a class": float(
            np.mean([rows[labels == c].var(axis=0).sum() ** 0.5 for c in range(10)])
        ),
        "distance to the nearest training image": float(
            pairwise_distances_argmin_min(rows, X_train)[1].mean()
        ),
    }


def samples(study: Study, data: Bunch, options: dict[str, Any]) -> None:
    X, y = with_validation(data)
    judge = cache(
        lambda: MLPClassifier((256,), max_iter=1 if study.quick else 15, random_state=0).fit(X, y)
    )
    asked = np.repeat(np.arange(10), 10 if study.quick else 100)

    def drawn(objective: str) -> dict[str, Any]:
        model = SRBM(objective=objective, random_state=0, **options).fit(X, y)
        rows = model.sample(len(asked), asked, 0).astype(np.float32)
        study.figure(objective, lambda: plot.samples(rows[:: len(asked) // 200 or 1], n_columns=20))
        return judged(rows, asked, judge(), X) | {
            "test error, %": error(model, data.X_test, data.y_test)
        }

    sources = {objective: partial(drawn, objective) for objective in ("hybrid", "generative")}
    sources["test images"] = lambda: judged(data.X_test[:1000], data.y_test[:1000], judge(), X)
    print_table(
        [
            {"samples": name} | study.measure(f"samples {name}", call)
            for name, call in sources.items()
        ]
    )


def likelihood(data: Bunch, rule: str, options: dict[str, Any], quick: bool) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    X, X_test = (
        part > (0.5 if rule == "threshold" else generator.random(part.shape, np.float32))
        for part in (with_validation(data)[0], data.X_test)
    )
    model = RBM(**{"n_components": 500, "random_state": 0} | options).fit(X)
    steps = 50 if quick else 20_000
    result = {
        name: model.log_likelihood(X_test, name, n_steps=steps).mean()
        for name in ("ais", "reverse_ais")
    }
    return result | {
        "standard error of AIS": model.log_partition("ais", n_steps=steps).standard_error
    }


def imputation(data: Bunch, options: dict[str, Any]) -> dict[str, Any]:
    """RMSE on the hidden cells or, for categories, the share that is wrong."""
    X, truth = with_validation(data)[0], data.X_test[:1000].astype(float)
    groups = data.get(
        "groups", np.arange(X.shape[1])
    )  # the column that each one-hot unit came from
    hidden = np.random.default_rng(0).random((len(truth), groups.max() + 1)) < 0.3
    gappy = np.where(hidden[:, groups], np.nan, truth)

    def codes(rows: Any) -> Any:
        if "groups" not in data:
            return rows
        return np.column_stack(
            [rows[:, groups == group].argmax(axis=1) for group in np.unique(groups)]
        )

    def score(filled: Any) -> float:
        misses = (filled - codes(truth))[hidden]
        return float(np.mean(misses != 0) if "groups" in data else np.sqrt(np.mean(misses**2)))

    model = RBM(random_state=0, visible="categorical" if "groups" in data else "auto").set_params(
        **options
    )
    fit_seconds = timed(lambda: model.fit(codes(X)))[0]
    seconds, filled = timed(lambda: model.impute(np.where(hidden, np.nan, codes(truth))))
    knn_seconds, by_knn = timed(lambda: KNNImputer().fit(X).transform(gappy))
    return {
        "means or modes": score(codes(X.mean(axis=0, keepdims=True))),
        "RBM": score(filled),
        "KNNImputer": score(codes(by_knn)),
        "RBM fit, s": fit_seconds,
        "RBM impute, s": seconds,
        "KNNImputer, s": knn_seconds,
    }


def main() -> None:
    parts = ["labels", "samples", "likelihood", "imputation"]
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    study, data = Study("generative", arguments), images(arguments.data)
    small = {"n_components": 16, "n_iter": 2} if arguments.quick else {}

    def report(title: str, calls: dict[str, Any]) -> None:
        print_table(
            [{title: name} | study.measure(f"{title} {name}", call) for name, call in calls.items()]
        )

    if "labels" in arguments.parts:
        report(
            "800 labels",
            {
                kind.__name__: partial(few_labels, data, kind, small, 3 if kind is SRBM else 1)
                for kind in (SRBM, ClassRBM)
            },
        )
    if "samples" in arguments.parts:
        samples(study, data, small)
    if "likelihood" in arguments.parts:
        report(
            "binarisation",
            {
                rule: partial(likelihood, data, rule, small, arguments.quick)
                for rule in ("threshold", "drawn once")
            },
        )
    if "imputation" in arguments.parts:
        digits = split(*load_digits(return_X_y=True))
        calls = {"digits": partial(imputation, digits, small)}
        calls["digits, Gaussian units"] = partial(
            imputation, digits, small | {"visible": "gaussian"}
        )
        if arguments.data:
            with np.load(arguments.data / "mushroom.npz") as file:
                columns = [name.rpartition("_")[0] for name in file["feature_names"]]
            mushroom = Bunch(
                **table(arguments.data, "mushroom"),
                groups=np.unique(columns, return_inverse=True)[1],
            )
            calls |= {
                "mushroom": partial(imputation, mushroom, small),
                "MNIST": partial(imputation, data, small),
            }
        report("imputation", calls)


if __name__ == "__main__":
    main()
