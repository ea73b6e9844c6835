"""What Dask workers do with their partitions, each a pair (X, y)."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from fastrbm._choose_encoding import MOST_CATEGORIES
from fastrbm._native.network import Network
from fastrbm._table import dense_column, read_table
from fastrbm._training import Session, Settings, State
from fastrbm._typing import Array, Data

Partition = tuple[Data, Data]


def pair(X: Data, y: Data) -> Partition:
    if y is not None and X.shape[0] != len(y):
        raise ValueError(f"A partition of X has {X.shape[0]} rows, but that of y has {len(y)}.")
    return (X.tocsr() if sparse.issparse(X) else X), y


def keep(value: Any) -> Any:
    return value


def n_rows(partition: Partition) -> int:
    return partition[0].shape[0]


def take(partition: Partition, rows: Array) -> Partition:
    X, y = partition
    return _safe_indexing(X, rows), None if y is None else _safe_indexing(y, rows)


def _stack(parts: Sequence[Data]) -> Data:
    if parts[0] is None:
        return None
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        if parts[0].ndim == 1:
            return pd.concat(parts)
        # Partitions may know different categories, which concat would turn into objects.
        return pd.concat(parts).astype(
            dict.fromkeys(parts[0].select_dtypes("category"), "category")
        )
    return (
        sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
    )


def join(partitions: Sequence[Partition]) -> Partition:
    X, y = zip(*partitions, strict=True)
    return _stack(X), _stack(y)


def sample(partition: Partition, share: float, seed: Any) -> Partition:
    generator, size = np.random.default_rng(seed), n_rows(partition)
    count = min(size, int(share * size + generator.random()))
    return take(partition, generator.choice(size, count, replace=False))


def witnesses(partition: Partition, visible: Any) -> Partition:
    """Rows that between them hold each column's extremes, each category and each class."""
    X, y = partition
    table = read_table(X)
    rows: set[int] = set()
    if sparse.issparse(table.numbers):
        rows.update(table.numbers.argmin(axis=0), table.numbers.argmax(axis=0))
    else:
        known = np.ma.masked_invalid(table.numbers)
        rows.update(known.argmin(axis=0), known.argmax(axis=0))
    declared = np.broadcast_to(np.asarray(visible) == "categorical", X.shape[1])
    coded = [dense_column(table.numbers, column) for column in np.flatnonzero(declared).tolist()]
    labels = [] if y is None or np.ndim(y) > 1 else [np.asarray(y)]
    if labels and labels[0].dtype.kind == "f" and (labels[0] % 1 > 0).any():
        labels = []
    for cells in *table.texts.values(), *coded, *labels:
        first_rows = {cell: row for row, cell in enumerate(cells.tolist()) if cell == cell}
        rows.update(list(first_rows.values())[: 100 * MOST_CATEGORIES])
    return take(partition, np.array(sorted(rows)))


def gradient(
    estimator: Any,
    settings: Settings,
    network: Network,
    partitions: list[Partition],
    share: float,
    state: State,
) -> tuple[Array, Array, list[Array | None]]:
    """The gradient summed over a sample of the rows; (loss, weight, rows); and the chains."""
    X, y = join(
        [sample(part, share, [state.seed, state.step, i]) for i, part in enumerate(partitions)]
    )
    size = X.shape[0]
    if not size:
        return np.zeros_like(network.values), np.zeros(3), [state.chains]
    state = copy.deepcopy(state)  # Dask hands over read-only arrays, and may run a task twice
    rows = estimator._read_rows(X, y, None, fresh=False)
    # Weights rescaled within one worker's rows would lose the balance between the classes.
    weights = estimator._row_weights(rows.targets, None)
    rows.weights = None if weights is None else weights.astype(np.float32)
    n_supervised = min(settings.n_supervised, size) and max(1, int(rows.labelled.sum()))
    n_positive = -(-size * settings.n_positive // settings.batch_size)
    settings = replace(
        settings, n_positive=n_positive, n_supervised=n_supervised, adam=False, momentum=0
    )
    model = replace(estimator._model(network), n_jobs=1)
    values, losses = Session(model, settings, state, rows, ([], [])).gradient()
    return values * size, np.append(losses * size, size), [state.chains]


def add(*results: tuple[Array, Array, list[Array | None]]) -> tuple[Any, Any, list[Array | None]]:
    values, totals, chains = zip(*results, strict=True)
    return sum(values[1:], values[0]), sum(totals), [part for parts in chains for part in parts]
