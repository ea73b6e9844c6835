"""A nearest-neighbour graph of the encoded rows, in time and memory linear in their number."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from fastrbm._model import Model
from fastrbm._native.inference import Quantity
from fastrbm._typing import Array, Matrix

EXACT_UP_TO = 4000  # rows
N_PARTITIONS = 3


def _units(model: Model, X: Matrix) -> Matrix:
    """Encoded rows. Sparse ones that are mostly zero stay sparse."""
    if not sparse.issparse(X):
        return model.infer(Quantity.UNITS, X)
    size = max(1, 2**22 // model.network.n_visible)
    parts = (model.infer(Quantity.UNITS, X[i : i + size]) for i in range(0, X.shape[0], size))
    units = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return units.toarray() if units.nnz > 0.1 * np.prod(units.shape) else units


def _partition(units: Matrix, numbers: Array, generator: np.random.Generator) -> list[Array]:
    """Halves the rows along the line between two random groups, until each part is small."""
    if len(numbers) <= EXACT_UP_TO:
        return [numbers]
    first, second = generator.choice(numbers, (2, 4), replace=False)
    direction = np.asarray(units[first].sum(axis=0) - units[second].sum(axis=0)).ravel()
    order = numbers[np.argsort(units[numbers] @ direction, kind="stable")]
    halves = np.array_split(order, 2)
    return [part for half in halves for part in _partition(units, half, generator)]


def neighbour_distances(model: Model, X: Matrix, n_neighbors: int) -> Matrix:
    """CSR with each row's distances to its neighbours: exact for few rows, else the
    nearest found in the parts of several random partitions."""
    units, n_rows = _units(model, X), X.shape[0]
    n_neighbors = min(n_neighbors, n_rows - 1, EXACT_UP_TO // 2 - 1)
    n_partitions = 1 if n_rows <= EXACT_UP_TO else N_PARTITIONS
    neighbours = np.empty((n_rows, n_partitions, n_neighbors), np.int64)
    distances: Array = np.empty(neighbours.shape)
    generator = np.random.default_rng(0)
    for attempt in range(n_partitions):
        for part in _partition(units, np.arange(n_rows), generator):
            graph = kneighbors_graph(units[part], n_neighbors, mode="distance")
            neighbours[part, attempt] = part[graph.indices].reshape(len(part), -1)
            distances[part, attempt] = graph.data.reshape(len(part), -1)

    neighbours, distances = neighbours.reshape(n_rows, -1), distances.reshape(n_rows, -1)
    rows, order = np.arange(n_rows)[:, None], np.argsort(neighbours, axis=1)
    neighbours, distances = neighbours[rows, order], distances[rows, order]
    distances[:, 1:][neighbours[:, 1:] == neighbours[:, :-1]] = np.inf  # found more than once
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors]
    indptr = np.arange(n_rows + 1) * n_neighbors
    return sparse.csr_array(
        (distances[rows, nearest].ravel(), neighbours[rows, nearest].ravel(), indptr),
        shape=(n_rows, n_rows),
    )
