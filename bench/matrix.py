"""Every operation beside a lean PyTorch version of it. Needs the bench extra.

Times are of whole public calls: the median of three, taken in turn.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from common import documents, images, parser, print_table, race, timed
from lean import Lean, tensor
from peers import PLAIN, libraries
from scipy import sparse, stats
from sklearn.neural_network import MLPClassifier

import fastrbm


@dataclass
class Cell:
    group: str
    name: str
    ours: Callable[[], Any]
    lean: Callable[[], Any]
    n_rows: int
    products: float  # multiply-adds, if every product with the weights were dense
    others: dict[str, Callable[[], Any]] = field(default_factory=dict)


def inputs(folder: Path | None) -> dict[str, tuple[Any, Any]]:
    generator = np.random.default_rng(0)
    mnist, fashion, news = images(folder), images(folder, "fashion_mnist"), documents(folder)
    X, y = mnist.X_train, mnist.y_train
    n_rows = len(y)
    real = generator.normal(size=(n_rows, 20)) @ generator.normal(size=(20, 300))
    real = (real + 3 * generator.normal(size=real.shape)).astype(np.float32)
    narrow = (generator.random((20 * n_rows, 50), np.float32) < 0.3).astype(np.float32)
    return {
        "MNIST": (X, y),
        "MNIST float64": (X.astype(float), y),
        "MNIST, 2 classes": (X, y % 2),
        "MNIST, 200 classes": (X, 20 * y + np.arange(n_rows) % 20),
        "MNIST with NaN": (np.where(generator.random(X.shape, np.float32) < 0.2, np.nan, X), y),
        "Fashion-MNIST": (fashion.X_train, fashion.y_train),
        "20 Newsgroups": (news.X_train, news.y_train),
        "Gaussian": (real, real[:, :10].argmax(axis=1)),
        "categorical": (np.digitize(real[:, :60], [-6, -4, -2, 0, 2, 4, 6]), y),
        "50 bits": (narrow, narrow[:, 0].astype(int)),
    }


def pair(data: str, **options: Any) -> tuple[Any, Lean]:
    """A fastrbm estimator and a lean loop that do the same work."""
    visible = {"Gaussian": "gaussian", "categorical": "categorical"}.get(data, "bernoulli")
    slow = (
        options.get("optimizer") == "adam"
        or data == "Gaussian"
        or options.get("model") == "SRBMRegressor"
    )
    lean = Lean(visible=visible, learning_rate=0.002 if slow else 0.05, **options)
    ours = getattr(fastrbm, lean.model)(random_state=0)
    settings = PLAIN | {
        "dropout": 0,
        "input_dropout": 0,
        "weight_decay": 0,
        "outcome_variance": 1.0,
    }
    settings |= vars(lean) | {"momentum": 0.9 * (lean.optimizer == "adam")}
    return ours.set_params(
        **{name: settings[name] for name in settings.keys() & ours.get_params()}
    ), lean


CLASSIFIER, ADAM = {"model": "SRBMClassifier"}, {"optimizer": "adam"}
HYBRID = {"objective": "hybrid", "sampler": "pcd"} | ADAM
# (data, rows, options); a fit is one epoch unless it says otherwise.
FITS: list[tuple[str, int, dict[str, Any]]] = [
    ("MNIST", 50_000, {}),
    ("MNIST", 10_000, {"n_components": 6000}),
    ("MNIST", 50_000, {"n_components": 16}),
    ("MNIST", 50_000, {"n_components": 37}),
    ("MNIST", 20_000, {"n_components": 1001}),
    ("MNIST", 3000, {"batch_size": 1}),
    ("MNIST", 10_000, {"batch_size": 10}),
    ("MNIST", 50_000, {"batch_size": 1024}),
    ("MNIST", 100, {"n_iter": 50}),
    ("MNIST", 30_000, {"sampler": "pcd"}),
    ("MNIST", 20_000, {"sampler": "pt"}),
    ("MNIST", 30_000, ADAM),
    ("MNIST float64", 30_000, {}),
    ("MNIST with NaN", 20_000, {}),
    ("Fashion-MNIST", 30_000, {}),
    ("20 Newsgroups", 10_000, {"n_components": 1000}),
    ("Gaussian", 50_000, {}),
    ("categorical", 50_000, {}),
    ("50 bits", 1_000_000, {"n_components": 64}),
    ("MNIST", 30_000, CLASSIFIER),
    ("MNIST", 30_000, CLASSIFIER | {"inference": "mf2"}),
    ("MNIST", 50_000, CLASSIFIER | HYBRID),
    ("MNIST", 50_000, CLASSIFIER | {"objective": "discriminative"} | ADAM),
    ("MNIST, 2 classes", 30_000, CLASSIFIER),
    ("MNIST, 200 classes", 30_000, CLASSIFIER),
    ("20 Newsgroups", 10_000, CLASSIFIER | HYBRID),
    ("Gaussian", 50_000, CLASSIFIER | HYBRID),
    ("MNIST", 30_000, {"model": "SRBMRegressor"}),
    ("MNIST", 30_000, {"model": "ClassRBM"}),
    ("MNIST", 30_000, {"model": "ClassRBM"} | HYBRID),
    ("MNIST", 30_000, {"model": "ClassRBM", "objective": "discriminative"}),
    ("MNIST", 30_000, {"model": "SLRBM"}),
    ("MNIST", 30_000, {"model": "GraphRBM"}),
]
LIBRARY_DATA = ("MNIST", "MNIST float64", "Fashion-MNIST", "20 Newsgroups", "50 bits")


def n_units(X: Any, lean: Lean) -> int:
    return X.shape[1] * (8 if lean.visible == "categorical" else 1)


def training(data: dict[str, tuple[Any, Any]], shrink: int) -> Iterator[Cell]:
    for name, n_rows, options in FITS:
        X, y = (part[: max(100, n_rows // shrink)] for part in data[name])
        (ours, lean), extra = pair(name, **options), {}
        if lean.model == "GraphRBM":
            graph = sparse.random_array((len(y),) * 2, density=5 / len(y), dtype=np.float32, rng=0)
            extra = {"graph": (graph + graph.T).tocsr()}
        shape = {key: getattr(lean, key) for key in ("n_components", "batch_size", "n_iter")}
        plain = name in LIBRARY_DATA and options.keys() <= shape.keys()
        n_products = {"generative": 5, "hybrid": 2.75, "discriminative": 2}[lean.objective]
        n_products += 6 * ("NaN" in name) + 6 * (lean.sampler == "pt")
        words = [f"{key}={value}" for key, value in options.items() if key != "model"]
        yield Cell(
            "fit",
            ", ".join([lean.model, name, *words]),
            partial(ours.fit, X, y, **extra),
            partial(lean.fit, X, y, **extra),
            len(y) * lean.n_iter,
            n_products * n_units(X, lean) * lean.n_components,
            libraries(X, **shape) if plain else {},
        )
    X = data["MNIST"][0]
    for n_rows in 1, 10, 100, 1000:
        ours, lean = pair("MNIST")
        calls = (
            partial(ours.fit(X[:2000]).partial_fit, X[:n_rows]),
            partial(lean.fit(X[:2000]).epoch, X[:n_rows]),
        )
        yield Cell("partial_fit", "RBM, MNIST", *calls, n_rows, 5 * 784 * 500)


def fitted(data: dict[str, tuple[Any, Any]], name: str, **options: Any) -> tuple[Any, Lean]:
    X, y = data[name]
    ours, lean = pair(name, **options)
    return ours.fit(X[:50_000], y[:50_000]), lean.fit(X[:1000], y[:1000]).take_weights(ours)


def inference(data: dict[str, tuple[Any, Any]], shrink: int) -> Iterator[Cell]:
    for name, n_rows, options in [
        *((name, 20_000, {}) for name in data if name not in ("50 bits", "MNIST, 2 classes")),
        ("MNIST", 20_000, {"n_components": 37}),
        ("MNIST", 100, {}),
        ("50 bits", 1_000_000, {"n_components": 64}),
        ("MNIST", 20_000, {"model": "ClassRBM"}),
    ]:
        ours, lean = fitted(data, name, **CLASSIFIER | HYBRID | options)
        X = data[name][0][: max(100, n_rows // shrink)]
        label = ", ".join([name, *(f"{key}={value}" for key, value in options.items())])
        size = n_units(X, lean) * lean.n_components * (7 if "NaN" in name else 1)
        for method in ["transform"] * ("class" not in label.lower()) + ["predict_proba"]:
            calls = (partial(getattr(model, method), X) for model in (ours, lean))
            yield Cell(method, label, *calls, X.shape[0], size)

    X, y = (part[: 10_000 // shrink] for part in data["MNIST"])
    for order in "mf1", "mf2":
        ours, lean = fitted(data, "MNIST", inference=order, **CLASSIFIER)
        theirs = partial(lambda m: m.posterior(m.field(tensor(X)), torch.eye(10)[y]), lean)
        yield Cell(
            "posterior", f"MNIST, {order}", partial(ours.posterior, X, y), theirs, len(X), 784 * 500
        )
    mlp = MLPClassifier((500,), max_iter=1).fit(X, y)
    calls = (partial(call, X[:1]) for call in (ours.predict, lean.predict_proba))
    yield Cell(
        "predict", "MNIST", *calls, 1, 784 * 500, {"MLPClassifier": partial(mlp.predict, X[:1])}
    )


def chains(data: dict[str, tuple[Any, Any]], shrink: int) -> Iterator[Cell]:
    n_steps = max(5, 300 // shrink)
    for name in "Gaussian", "categorical", "Fashion-MNIST", "20 Newsgroups", "MNIST":
        ours, lean = fitted(data, name, sampler="pcd")
        size, steps = 2 * lean.W.numel(), n_steps // (5 if name == "20 Newsgroups" else 1)
        for n_rows in (200, 1, 1000) if name == "MNIST" else (200,):
            calls = (
                partial(ours.sample, n_rows, n_steps=steps, method="paper"),
                partial(lean.sample, n_rows, steps),
            )
            yield Cell("sample", f"{name}, {steps} steps", *calls, n_rows, steps * size)
    ais = partial(ours.log_partition, "ais", n_runs=100, n_steps=3 * n_steps, random_state=None)
    yield Cell(
        "AIS",
        f"MNIST, {3 * n_steps} steps",
        ais,
        partial(lean.log_weights, 100, 3 * n_steps),
        100,
        3 * n_steps * size,
    )
    X = data["MNIST with NaN"][0][: 1000 // shrink]
    yield Cell(
        "impute",
        "MNIST, 100 steps",
        partial(ours.impute, X),
        partial(lean.impute, X, 100),
        len(X),
        100 * size,
    )
    X = data["MNIST"][0][: 1000 // shrink]
    calls = (partial(model.score_samples, X) for model in (ours, lean))
    yield Cell("score_samples", "MNIST", *calls, len(X), size / 2)


def dense_peak() -> float:
    """Multiply-adds per second in a large float32 product."""
    square = torch.rand(2000, 2000)
    return 2000**3 / min(timed(lambda: square @ square)[0] for _ in range(5))


def chart(rows: list[dict[str, Any]], path: Path) -> None:
    rows = [row for row in rows if row["operation"] == "fit" and "fastest library" in row][::-1]
    ax = plt.subplots(figsize=(8, 0.42 * len(rows) + 1), layout="constrained")[1]
    for shift, key in (0.2, "x lean"), (-0.2, "x library"):
        label = (
            "a lean PyTorch loop"
            if shift > 0
            else "the fastest of scikit-learn, rbms and learnergy"
        )
        bars = ax.barh(np.arange(len(rows)) + shift, [row[key] for row in rows], 0.4, label=label)
        ax.bar_label(bars, fmt=" %.1f", fontsize=8)
    ax.set_yticks(range(len(rows)), [row["case"].removeprefix("RBM, ") for row in rows])
    ax.set_xlabel("RBM.fit: times faster than")
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(path, dpi=90)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", default="", help="cells whose operation and case contain this")
    options.add_argument("--no-libraries", action="store_true")
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--chart", type=Path)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    fastrbm.show_config()
    data, peak, rows = inputs(arguments.data), dense_peak(), []
    print(f"dense peak: {2 * peak / 1e9:.0f} GFLOP/s\n")
    for cells in training, inference, chains:
        for cell in cells(data, 100 if arguments.quick else 1):
            if arguments.only not in f"{cell.group} {cell.name}":
                continue
            others = {} if arguments.no_libraries else cell.others
            results = race({"ours": cell.ours, "lean": cell.lean} | others, arguments.repeats)
            seconds = {name: result[0] for name, result in results.items()}
            ours = seconds["ours"]
            row = {
                "operation": cell.group,
                "case": cell.name,
                "rows": f"{cell.n_rows:,}",
                "ms": 1000 * ours,
            }
            row |= {
                "% of peak": 100 * cell.n_rows * cell.products / ours / peak,
                "x lean": seconds["lean"] / ours,
            }
            if others:
                fastest = min(others, key=seconds.__getitem__)
                row |= {"x library": seconds[fastest] / ours, "fastest library": fastest}
            rows.append(row)
    print_table(rows)
    for key in "x lean", "x library":
        ratios = [row[key] for row in rows if row["operation"] == "fit" and key in row]
        if ratios:
            print(f"fit, {key}: geometric mean {stats.gmean(ratios):.2f}, least {min(ratios):.2f}")
    if arguments.chart:
        chart(rows, arguments.chart)


if __name__ == "__main__":
    main()
