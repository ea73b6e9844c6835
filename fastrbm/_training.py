"""One pass over the rows: the Python side of the native training loop."""

import time
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._model import Model
from fastrbm._native.memory import aligned_zeros
from fastrbm._native.network import Network
from fastrbm._native.source import Source
from fastrbm._native.terms.base import Term
from fastrbm._native.terms.discriminative import Discriminative
from fastrbm._native.terms.generative import Generative
from fastrbm._native.terms.sparsity import Sparsity
from fastrbm._native.trainer import Trainer
from fastrbm._resources import require_memory
from fastrbm._table import spread_rows
from fastrbm._typing import Array, Matrix

SECONDS_PER_CALL = 0.1  # between chances for Ctrl-C
MOST_BATCH_ROWS = 2**20


@dataclass
class Settings:
    """An estimator's parameters, with every "auto" resolved for the data."""

    n_components: int
    n_epochs: int
    learning_rate: float
    decay: bool
    adam: bool
    momentum: float
    weight_decay: float
    centering: bool
    shuffle: bool
    n_positive: int  # rows per step for the generative term
    n_supervised: int  # and for the discriminative one
    generative_weight: float
    n_chains: int  # 0 for CD
    n_temperatures: int
    n_gibbs_steps: int
    n_fill_steps: int
    sparsity_target: float | None
    sparsity_weight: float
    input_dropout: float = 0.0
    dropout: float = 0.0
    initial_scale: float = 0.01
    least_variance: float = 0.05
    least_outcome_variance: float = 1e-4
    # The sections of the network to train besides the weights, and how fast.
    relative_rates: dict[str, float] = field(default_factory=dict)


@dataclass
class Rows:
    """Training data, ready for the native reader."""

    X: Matrix
    has_gaps: bool
    targets: Array | None = None
    weights: Array | None = None

    @property
    def columns(self) -> tuple[Any, Any]:
        return self.targets, self.weights

    @property
    def labelled(self) -> Array:
        if self.targets is None:
            return np.ones(self.X.shape[0], bool)
        return ~np.isnan(self.targets[:, 0])

    def take(self, numbers: Array) -> "Rows":
        targets, weights = (None if part is None else part[numbers] for part in self.columns)
        return Rows(self.X[numbers], self.has_gaps, targets, weights)

    def sample(self, n_rows: int) -> "Rows":
        """At most so many of the labelled rows."""
        return self.take(spread_rows(np.flatnonzero(self.labelled), n_rows))

    def checksum(self) -> int:
        X = self.X
        total = 0
        for part in (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,), self.columns:
            for array in part:
                for first in range(0, 0 if array is None else len(array), 4096):
                    total = zlib.crc32(np.ascontiguousarray(array[first : first + 4096]), total)
        return total


@dataclass
class State:
    """What carries over from one step to the next, besides the network."""

    seed: int
    step: int = 0
    moments: list[Array] = field(default_factory=list)  # laid out like a packed network
    chains: Array | None = None  # hidden states only, so no training row is kept
    centres: Network | None = None  # SLRBM's hidden mean of each class
    row_means: Array | None = None  # GraphRBM's, of each row; kept only while it fits them

    def generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def restart(self) -> None:
        """Forgets the optimiser's moments, and moves to random numbers not yet used."""
        self.seed, self.step, self.moments = int(self.generator(self.step).integers(2**63)), 0, []


def require_training_memory(n_visible: int, n_outputs: int, settings: Settings) -> None:
    n_hidden = settings.n_components
    n_rows = settings.n_chains * settings.n_temperatures + 2 * settings.n_positive
    n_rows += settings.n_supervised
    # The weights are held as trained, as the best so far, as given back, and as moments.
    n_floats = 5 * (n_visible + n_outputs) * n_hidden + 8 * n_rows * (n_visible + n_hidden)
    what = f"A model with {n_visible:,} visible and {n_hidden:,} hidden units"
    require_memory(4 * n_floats, f"{what}, at {n_rows:,} rows a step,")
    if n_rows > MOST_BATCH_ROWS or max(n_visible, n_hidden) > 2**30:
        raise ValueError(f"{what} and {n_rows:,} rows a step is past the limits of 2^30 and 2^20.")


class Session:
    """Trains a packed `model` in place. `terms` go before and after the generative one."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        state: State,
        rows: Rows,
        terms: tuple[list[Term], list[Term]],
    ) -> None:
        self.model, self.settings, self.state, self.rows = model, settings, state, rows
        network = model.network
        n_moments = 2 if settings.adam else int(settings.momentum > 0)
        if len(state.moments) != n_moments:
            if state.step:
                state.restart()
            state.moments = [aligned_zeros(network.n_trained) for _ in range(n_moments)]
        shape = (settings.n_chains * settings.n_temperatures, network.n_hidden)
        if not settings.n_chains:
            state.chains = None
        elif state.chains is None or state.chains.shape != shape:
            state.chains = np.zeros(shape, np.float32)

        objective = list(terms[0])
        self.generative = Generative(state.chains, settings.n_gibbs_steps, settings.n_temperatures)
        if settings.n_positive:
            objective.append(self.generative)
        if settings.n_supervised:
            objective.append(Discriminative(settings.dropout))
        if settings.sparsity_target is not None:
            objective.append(Sparsity(settings.sparsity_target, settings.sparsity_weight))
        lists_only = sparse.issparse(rows.X) and not rows.has_gaps
        self.source = Source(rows.X, model.encoding, rows.targets, rows.weights, lists_only)
        # The update is one more pass through the weights, however small the batch.
        n_passes = 2 * settings.n_positive + shape[0] + settings.n_supervised + 2
        self.trainer = Trainer(
            model,
            settings,
            objective + terms[1],
            state.moments,
            self.source.lists_only,
            model.threads(n_passes),
        )
        self.steps_per_call = 1

    def feeds(self, numbers: Array) -> tuple[Array, Array]:
        """This epoch's row numbers for the generative and the discriminative term."""
        settings, generator = self.settings, self.state.generator(self.state.step, 1)
        order = generator.permutation(numbers) if settings.shuffle else numbers
        if not settings.n_supervised:
            return order, order[:0]
        labelled = order[self.rows.labelled[order]]
        if not settings.n_positive:
            return order[:0], labelled
        if len(labelled) == len(order):
            return order[np.arange(len(order)) % settings.n_supervised < settings.n_positive], order
        # Few labels go round many times while the generative term sees each row once.
        n_wanted = -(-len(order) // settings.n_positive) * settings.n_supervised
        n_rounds = -(-n_wanted // len(labelled)) if len(labelled) else 0
        rounds = generator.permuted(np.tile(labelled, (n_rounds, 1)), axis=1)
        return order, rounds.ravel()[:n_wanted]

    def run_epoch(self, numbers: Array, first_rate: float, last_rate: float) -> dict[str, float]:
        settings, state = self.settings, self.state
        positive, supervised = self.feeds(numbers)
        n_steps = max(
            -(-len(positive) // (settings.n_positive or 1)),
            -(-len(supervised) // (settings.n_supervised or 1)),
        )
        rates = np.linspace(first_rate, last_rate, n_steps, endpoint=False, dtype=np.float32)
        totals, done = np.zeros(2), 0
        while done < n_steps:
            started, stop = time.perf_counter(), min(n_steps, done + self.steps_per_call)
            self.trainer.run(
                self.source,
                self.rows.has_gaps,
                positive[done * settings.n_positive :],
                supervised[done * settings.n_supervised :],
                rates[done:stop],
                state.seed,
                state.step,
                totals,
            )
            state.step += stop - done
            pace = (stop - done) / max(time.perf_counter() - started, 1e-6)
            self.steps_per_call, done = max(1, int(SECONDS_PER_CALL * pace)), stop

        record = {"learning_rate": first_rate}
        if self.rows.targets is not None and totals[0]:
            record["loss"] = float(totals[0] / totals[1])
        if settings.n_temperatures > 1:
            n_offers = settings.n_chains * (settings.n_temperatures - 1) * settings.n_gibbs_steps
            record["swap_rate"] = float(self.generative.swaps.sum() / max(1, n_offers * n_steps))
            self.generative.swaps[:] = 0
        return record
