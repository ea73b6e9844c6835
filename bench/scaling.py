"""Threads, rows, time to accuracy and Dask."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from common import error, images, parser, print_table, race, spread, timed, with_validation
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.utils import Bunch

from fastrbm import RBM, SRBM, SRBMClassifier

FAST_MLP = {
    "hidden_layer_sizes": (384,),
    "solver": "sgd",
    "batch_size": 300,
    "learning_rate_init": 0.4,
    "momentum": 0.85,
}
FAST_SRBM = {
    "objective": "discriminative",
    "n_components": 256,
    "batch_size": 64,
    "learning_rate": 0.01,
    "dropout": 0,
    "input_dropout": 0.15,
}


def threads(data: Bunch) -> None:
    X, y = data.X_train, data.y_train
    model = SRBM(n_iter=1, random_state=0).fit(X, y)
    jobs = {
        "RBM.fit, 500 hidden": lambda n: RBM(500, n_iter=2, n_jobs=n).fit(X),
        "RBM.fit, 6,000 hidden": lambda n: RBM(
            6000, n_iter=1, learning_rate=0.05, batch_size=100, n_jobs=n
        ).fit(X[:15_000]),
        "SRBM.fit": lambda n: SRBM(n_iter=4, n_jobs=n).fit(X, y),
        "predict_proba": lambda n: model.set_params(n_jobs=n).predict_proba(X),
        "sample": lambda n: model.set_params(n_jobs=n).sample(len(X) // 50),
        "SRBM.fit, 150 x 4": lambda n: SRBM(n_iter=50, n_jobs=n).fit(X[:150, 400:404], y[:150] % 2),
        "predict, 10 rows": lambda n: model.set_params(n_jobs=n).predict(X[:10]),
        "GridSearchCV(n_jobs)": lambda n: GridSearchCV(
            SRBMClassifier(n_iter=3), {"dropout": [0.1, 0.3]}, cv=3, n_jobs=n, refit=False
        ).fit(X[:20_000], y[:20_000]),
    }
    rows = []
    for name, job in jobs.items():
        seconds = race({"one": partial(job, 1), "two": partial(job, 2)})
        gain = seconds["one"][0] / seconds["two"][0]
        rows.append(
            {"job": name, "one thread, ms": 1000 * seconds["one"][0], "two are faster by": gain}
        )
        if seconds["one"][0] > 0.05 and "GridSearchCV" not in name:
            rows[-1]["serial share by Amdahl's law, %"] = 100 * (2 / gain - 1)
    print_table(rows)


def growth(data: Bunch) -> None:
    X, model = data.X_train, RBM(128, n_iter=1, batch_size=100)
    tenfold = np.tile(X, (10, 1))
    seconds = race({"once": partial(model.fit, X), "tenfold": partial(model.fit, tenfold)})
    print(
        f"Ten times the rows takes {seconds['tenfold'][0] / seconds['once'][0]:.1f} times as long."
    )
    stamps: list[float] = []
    SRBM(n_iter=200).fit(
        X[:5000], data.y_train[:5000], callback=lambda _: stamps.append(time.perf_counter())
    )
    epochs = np.diff(stamps)
    ratio = np.median(epochs[-10:]) / np.median(epochs[:10])
    print(f"Of 200 epochs, the last ten take {ratio:.2f} of the time of the first ten.\n")


def time_to_two_percent(data: Bunch, n_epochs: int) -> None:
    """Both sets of settings were the fastest to 2% on validation rows, of about 15 tried.

    Our rate decays, so each length is a new fit, and the time is that of the first to succeed.
    """
    (X, y), rows = with_validation(data), []
    for seed in range(3):
        mlp = MLPClassifier(random_state=seed, **FAST_MLP)
        mlp_seconds = 0.0
        for _ in range(n_epochs):
            mlp_seconds += timed(partial(mlp.partial_fit, X, y, classes=np.arange(10)))[0]
            if error(mlp, data.X_test, data.y_test) <= 2:
                break
        for n_iter in range(1, n_epochs):
            model = SRBMClassifier(n_iter=n_iter, random_state=seed, **FAST_SRBM)
            seconds = race({"ours": partial(model.fit, X, y)})["ours"][0]
            if error(model, data.X_test, data.y_test) <= 2:
                break
        rows.append(
            {"seed": seed, "fastrbm, s": seconds, "error": error(model, data.X_test, data.y_test)}
        )
        rows[-1] |= {"MLP, s": mlp_seconds, "its error": error(mlp, data.X_test, data.y_test)}
    print_table(rows)


def cluster(data: Bunch, quick: bool) -> None:
    import dask.array as da
    from distributed import Client, LocalCluster

    import fastrbm.dask

    order = np.argsort(data.y_train)
    models = [SRBM(n_iter=1)] if quick else [SRBM(random_state=seed) for seed in range(3)]
    X, y = (
        da.from_array(
            part[order], {0: len(order) // 10, 1: -1} if part.ndim == 2 else len(order) // 10
        )
        for part in (data.X_train, data.y_train)
    )

    def measured(name: str, fit: Callable[[SRBM], SRBM]) -> dict[str, Any]:
        seconds = [timed(partial(fit, model))[0] for model in models]
        errors = spread(error(model, data.X_test, data.y_test) for model in models)
        return {"fit": name, "error": errors, "seconds": np.median(seconds)}

    rows = [measured("one process", lambda model: model.fit(data.X_train, data.y_train))]
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local,
        Client(local) as client,
    ):
        import psutil

        X, y = client.persist([X, y])
        X.sum().compute()
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        rows.append(measured("two workers, class-sorted", partial(fastrbm.dask.fit, X=X, y=y)))
        traffic = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
    batch_size = min(fastrbm.dask.LARGEST_BATCH, len(order) // 10)
    n_rounds = models[0].n_iter_ * -(-len(order) // batch_size)
    rows[-1] |= {
        "rounds": n_rounds,
        "MB a round": traffic / len(models) / n_rounds / 1e6,
        "MB of weights": models[0].components_.size * 4e-6,
    }
    print_table(rows)


def main() -> None:
    parts = ["threads", "growth", "accuracy", "dask"]
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    data = images(arguments.data)
    if arguments.quick:
        data.X_train, data.y_train = data.X_train[:150], data.y_train[:150]
    calls = [
        threads,
        growth,
        partial(time_to_two_percent, n_epochs=2 if arguments.quick else 30),
        partial(cluster, quick=arguments.quick),
    ]
    for name, call in zip(parts, calls, strict=True):
        if name in arguments.parts:
            call(data)


if __name__ == "__main__":
    main()
