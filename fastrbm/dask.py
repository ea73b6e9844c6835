"""Training and prediction on Dask arrays and DataFrames. Needs the `dask` extra.

In each round, every worker computes a gradient on some of its own rows, and the
client makes one step with their sum. So it does not matter how the rows are sorted.
"""

import copy
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, get_client, wait
from tqdm.auto import trange

from fastrbm import _partitions
from fastrbm._divergence import check_finite, check_useful
from fastrbm._graph_rbm import GraphRegularised
from fastrbm._training import Settings, State
from fastrbm._typing import Data

__all__ = ["fit", "predict", "predict_proba", "transform"]

SAMPLE_ROWS = 10_000  # that the client sees, to choose units and scales
FAN_IN = 8  # gradients that one task adds up
LARGEST_BATCH, FEWEST_ROUNDS = 1024, 3000


def _blocks(collection: Any) -> list[Any]:
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    if not dask.is_dask_collection(collection):
        raise TypeError(f"Expected a Dask array or DataFrame, got {type(collection).__name__}.")
    return collection.to_delayed()


def _persist(client: Client, X: Any, y: Any) -> tuple[list[Future], int]:
    if (
        isinstance(X, da.Array)
        and isinstance(y, da.Array)
        and not np.isnan(X.shape[0] + y.shape[0])
    ):
        y = y.rechunk({0: X.chunks[0]})
    rows = _blocks(X)
    labels = [None] * len(rows) if y is None else _blocks(y)
    if len(rows) != len(labels):
        raise ValueError(f"X has {len(rows)} partitions, but y has {len(labels)}.")
    parts = client.compute(
        [dask.delayed(_partitions.pair)(*both) for both in zip(rows, labels, strict=True)]
    )
    sizes = client.gather(client.map(_partitions.n_rows, parts))
    if not any(sizes):
        raise ValueError("X has no rows.")
    return [part for part, size in zip(parts, sizes, strict=True) if size], sum(sizes)


def _overview(
    client: Client, parts: list[Future], n_rows: int, visible: Any
) -> _partitions.Partition:
    shares = [min(1, SAMPLE_ROWS / n_rows)] * len(parts)
    samples = client.map(_partitions.sample, parts, shares, range(len(parts)))
    if n_rows <= SAMPLE_ROWS:
        return _partitions.join(client.gather(samples))
    rare = _partitions.join(
        client.gather(client.map(_partitions.witnesses, parts, visible=visible))
    )
    return _partitions.join([*client.gather(samples), _partitions.witnesses(rare, visible)])


class _Rounds:
    """All that a round needs is a task, so Dask itself reruns whatever a dead worker held."""

    def __init__(
        self, client: Client, parts: list[Future], estimator: Any, settings: Settings, share: float
    ) -> None:
        self.client, self.parts, self.settings, self.share = client, parts, settings, share
        self.estimator = self.send(estimator)
        self.chains: list[Any] = []

    def send(self, value: Any) -> Future:
        """To one worker, from which the others fetch it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_partitions.keep, value, pure=False)

    def locate(self) -> None:
        """Groups the partitions by the worker that holds them."""
        wait(self.parts)
        holders = self.client.who_has(self.parts)
        self.groups = defaultdict(list)
        for part in self.parts:
            self.groups[min(holders.get(part.key, ()), default=None)].append(part)
        self.chains = (self.chains + [None] * len(self.groups))[: len(self.groups)]

    def run(self, network: Any, state: State) -> tuple[Any, Any]:
        settings = replace(self.settings, n_chains=-(-self.settings.n_chains // len(self.groups)))
        remote_network = self.send(network)
        results = [
            self.client.submit(
                _partitions.gradient,
                *(self.estimator, settings, remote_network, parts, self.share),
                State(state.seed + number, state.step, chains=self.chains[number]),
                workers=worker,
                allow_other_workers=worker is not None,
                pure=False,
            )
            for number, (worker, parts) in enumerate(self.groups.items())
        ]
        while len(results) > FAN_IN:
            results = [
                self.client.submit(_partitions.add, *results[first : first + FAN_IN], pure=False)
                for first in range(0, len(results), FAN_IN)
            ]
        gradient, totals, self.chains = _partitions.add(*self.client.gather(results))
        return gradient / np.float32(max(totals[2], 1)), totals


def _round_settings(estimator: Any, n_rows: int, all_labelled: bool) -> Settings:
    """A round costs far more than a local step, so it takes more rows, and a longer step."""
    local = estimator._settings(n_rows, all_labelled, streaming=False)
    if estimator.batch_size != "auto":
        return local
    larger = copy.copy(estimator)
    larger.batch_size = int(np.clip(n_rows // 10, 1, LARGEST_BATCH))
    settings = larger._settings(n_rows, all_labelled, streaming=False)
    if settings.automatic_rate and settings.adam:
        settings.learning_rate *= min(2, (settings.batch_size / local.batch_size) ** 0.5)
    if estimator.n_iter == "auto":
        wanted = -(-FEWEST_ROUNDS * settings.batch_size // n_rows)
        settings.n_epochs = int(np.clip(wanted, local.n_epochs, 3 * local.n_epochs))
    return settings


def fit(estimator: Any, X: Any, y: Any = None, *, client: Client | None = None) -> Any:
    """Train `estimator` on partitions that stay on their workers, and return it.

    `batch_size` counts the rows of one round, over all the workers.
    """
    if isinstance(estimator, GraphRegularised):
        raise TypeError(
            "A graph joins rows of different partitions; fit this model on one machine."
        )
    if estimator.early_stopping is True or estimator.warm_start:
        raise ValueError("On Dask, early_stopping and warm_start are not available.")
    if getattr(estimator, "class_weight", None) == "balanced":
        raise ValueError("On Dask, give class_weight as a dict.")
    client = client or get_client()
    with estimator._draft() as draft:
        parts, n_rows = _persist(client, X, y if draft._predicts else None)
        X_seen, y_seen = _overview(client, parts, n_rows, draft.visible)
        rows = draft._read_rows(X_seen, y_seen, None, fresh=True)

        worker_copy = copy.copy(draft)
        settings = _round_settings(draft, n_rows, rows.all_labelled)
        n_rounds = -(-n_rows // settings.batch_size)
        draft._begin(rows, settings, fresh=True)
        worker_copy._n_fill_steps = settings.n_fill_steps

        session = draft._session(rows, settings, draft._network)
        rounds = _Rounds(client, parts, worker_copy, settings, 1 / n_rounds)
        for epoch in trange(settings.n_epochs, disable=not draft.verbose):
            rounds.locate()
            totals = np.zeros(3)
            spent = (epoch + np.arange(n_rounds) / n_rounds) / settings.n_epochs
            rates = settings.learning_rate * (1 - settings.decay * spent)
            for rate in rates:
                gradient, losses = rounds.run(session.model.network, draft._state)
                session.apply(gradient, rate)
                totals += losses
            check_finite(session.model, settings)
            draft._network = session.model.network.copy(packed=True)
            record = {"learning_rate": float(rates[0])}
            draft._add_record(
                record | ({"loss": float(totals[0] / totals[1])} if totals[0] else {})
            )
        check_useful(session.model, settings, rows)
        draft._after_training(rows, None)
        draft._state.restart()
    return estimator


def _call(X: Data, estimator: Any, method: str, empty: Any) -> Any:
    return np.asarray(getattr(estimator, method)(X), empty.dtype) if X.shape[0] else empty


def _by_partition(estimator: Any, method: str, X: Any) -> da.Array:
    estimator._check_fitted()
    local = copy.copy(estimator).set_params(n_jobs=1)  # Dask runs the partitions side by side
    with warnings.catch_warnings(action="ignore"):  # a row of gaps has no column names
        empty = np.asarray(getattr(local, method)(np.full((1, local.n_features_in_), np.nan)))[:0]
    if method != "predict" and getattr(X, "dtype", None) == np.float32:
        empty = empty.astype(np.float32)
    remote = dask.delayed(local, traverse=False)
    blocks = _blocks(X)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    results = [
        da.from_delayed(
            dask.delayed(_call)(block, remote, method, empty), (size, *empty.shape[1:]), meta=empty
        )
        for block, size in zip(blocks, sizes, strict=True)
    ]
    return da.concatenate(results)


def predict(estimator: Any, X: Any) -> da.Array:
    """`estimator.predict` on each partition, lazily."""
    return _by_partition(estimator, "predict", X)


def predict_proba(estimator: Any, X: Any) -> da.Array:
    """`estimator.predict_proba` on each partition, lazily."""
    return _by_partition(estimator, "predict_proba", X)


def transform(estimator: Any, X: Any) -> da.Array:
    """`estimator.transform` on each partition, lazily."""
    return _by_partition(estimator, "transform", X)
