"""Data, timing and tables for the benchmarks."""

import argparse
import csv
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch

from fastrbm import datasets

RESULTS = Path(__file__).parent / "results"


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of data sets; see docs/results.md")
    parser.add_argument("--quick", action="store_true", help="a short run that only shows it works")
    return parser


def split(X: Any, y: Any, **more: Any) -> Bunch:
    """A fixed 70% for training, 10% for validation and 20% for testing."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.125, random_state=0)
    return Bunch(
        X_train=X, y_train=y, X_val=X_val, y_val=y_val, X_test=X_test, y_test=y_test, **more
    )


def with_validation(data: Bunch) -> tuple[Any, Any]:
    """All the rows that are not test rows."""
    stack = sparse.vstack if sparse.issparse(data.X_train) else np.concatenate
    return stack([data.X_train, data.X_val]), np.concatenate([data.y_train, data.y_val])


def images(folder: Path | None, name: str = "mnist", binarize: bool = False) -> Bunch:
    """28 x 28 pixels in [0, 1]. Without a folder, scikit-learn's digits, enlarged."""
    if folder is not None:
        return datasets.load_mnist(folder / f"{name}.npz", binarize=binarize)
    X, y = load_digits(return_X_y=True)
    X = ndimage.zoom(X.reshape(-1, 8, 8) / 16, (1, 2.5, 2.5), order=1)
    X = np.pad(X, [(0, 0), (4, 4), (4, 4)]).reshape(-1, 784).astype(np.float32)
    return split((X > 0.5).astype(np.float32) if binarize else X * (X > 0.2), y)


def documents(folder: Path | None, **options: Any) -> Bunch:
    """20 Newsgroups. Without a folder, made-up documents on four topics."""
    if folder is not None:
        return datasets.load_20newsgroups(folder, **options)
    generator, y = np.random.default_rng(0), np.arange(600) % 4
    X = generator.random((600, 400)) < generator.gamma(0.5, 0.06, (4, 400))[y]
    names = {"feature_names": np.array([f"w{i}" for i in range(400)]), "target_names": [*"ABCD"]}
    return split(sparse.csr_array(X, dtype=np.float32), y, **names)


def table(folder: Path | None, name: str) -> Bunch:
    """A regression or tabular set by name. Without a folder, Friedman's first problem."""
    if folder is None:
        return split(*make_friedman1(800, noise=0.5, random_state=0))
    with np.load(folder / f"{name}.npz") as file:
        if name != "blogfeedback":
            return split(file["X"], file["y"])
        parts = train_test_split(
            file["X_train"], np.log1p(file["y_train"]), test_size=0.05, random_state=0
        )
        names = "X_train", "X_val", "y_train", "y_val"
        return Bunch(
            **dict(zip(names, parts, strict=True)),
            X_test=file["X_test"],
            y_test=np.log1p(file["y_test"]),
        )


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def race(calls: dict[str, Callable[[], Any]], repeats: int = 3) -> dict[str, tuple[float, Any]]:
    """Runs the calls in turn, and gives each one's median time with its last result."""
    runs: dict[str, list[tuple[float, Any]]] = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            time.sleep(0.12)  # the last contender's idle threads spin for about this long
            seconds, result = timed(call)
            if seconds < 0.02:  # too short for one reading, and its threads were asleep
                seconds = float(
                    np.median([timed(call)[0] for _ in range(min(200, int(0.1 / seconds)))])
                )
            runs[name].append((seconds, result))
    return {name: (float(np.median([t for t, _ in run])), run[-1][1]) for name, run in runs.items()}


def error(model: Any, X: Any, y: Any) -> float:
    """Percent wrong for a classifier, and RMSE for a regressor."""
    predicted = model.predict(X)
    if hasattr(model, "classes_"):
        return 100 * float(np.mean(predicted != y))
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def spread(values: Iterable[float]) -> str:
    values = list(values)
    return f"{np.mean(values):.3g} ± {np.std(values):.2g}"


def print_table(rows: list[dict[str, Any]], save_to: Path | None = None) -> None:
    """As Markdown, and as CSV if asked."""
    names = list(dict.fromkeys(name for row in rows for name in row))

    def text(value: Any) -> str:
        if isinstance(value, float | np.floating):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value)

    cells = [[text(row.get(name, "")) for name in names] for row in rows]
    for line in names, ["---"] * len(names), *cells:
        print("| " + " | ".join(line) + " |")
    print(flush=True)
    if save_to is not None:
        with save_to.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([names, *cells])
