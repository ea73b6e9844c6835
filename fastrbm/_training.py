"""One pass over the rows: the Python side of the native training loop."""

import time
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from fastrbm._model import Model
from fastrbm._native.inference import Quantity
from fastrbm._native.memory import aligned_floats
from fastrbm._native.network import Network
from fastrbm._native.source import Source
from fastrbm._native.terms.base import Term
from fastrbm._native.terms.discriminative import Discriminative
from fastrbm._native.terms.generative import Generative
from fastrbm._native.terms.sparsity import Sparsity
from fastrbm._native.trainer import Trainer
from fastrbm._native.updater import Mode
from fastrbm._pace import Pace
from fastrbm._resources import require_memory
from fastrbm._table import spread_rows
from fastrbm._typing import Array, Matrix

MOST_BATCH_ROWS = 2**20


@dataclass
class Settings:
    """An estimator's parameters, with every "auto" resolved for the data."""

    n_components: int
    n_epochs: int
    learning_rate: float
    automatic_rate: bool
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
    restart_rate: float = 0.0
    input_dropout: float = 0.0
    dropout: float = 0.0
    self_training: float = 0.0
    initial_scale: float = 0.01
    least_variance: float = 0.05
    least_outcome_variance: float = 1e-4
    # The sections of the network to train besides the weights, and how fast.
    relative_rates: dict[str, float] = field(default_factory=dict)

    @property
    def batch_size(self) -> int:
        return self.n_supervised or self.n_positive


@dataclass
class Rows:
    """Training data, ready for the native reader."""

    X: Matrix
    has_gaps: bool
    targets: Array | None = None
    weights: Array | None = None

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def columns(self) -> tuple[Any, Any]:
        return self.targets, self.weights

    @property
    def labelled(self) -> Array:
        if self.targets is None:
            return np.ones(self.X.shape[0], bool)
        return ~np.isnan(self.targets[:, 0])

    @property
    def all_labelled(self) -> bool:
        return bool(self.labelled.all())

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
                    total = zlib.crc32(
                        np.ascontiguousarray(array[first : first + 4096]).data, total
                    )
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


def _cycle(numbers: Array, n_wanted: int, generator: np.random.Generator) -> Array:
    """Shuffled rounds of `numbers`."""
    n_rounds = -(-n_wanted // len(numbers)) if len(numbers) else 0
    return generator.permuted(np.tile(numbers, (n_rounds, 1)), axis=1).ravel()[:n_wanted]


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
        self.targets: Any = np.array(rows.targets) if settings.self_training else rows.targets
        network = model.network
        n_moments = 2 if settings.adam else int(settings.momentum > 0)
        if len(state.moments) != n_moments:
            if state.step:
                state.restart()
            state.moments = [aligned_floats(network.n_trained) for _ in range(n_moments)]
        shape = (settings.n_chains * settings.n_temperatures, network.n_hidden)
        if not settings.n_chains:
            state.chains = None
        elif state.chains is None or state.chains.shape != shape:
            state.chains = np.zeros(shape, np.float32)

        objective = list(terms[0])
        self.generative = Generative(
            state.chains, settings.n_gibbs_steps, settings.n_temperatures, settings.restart_rate
        )
        if settings.n_positive:
            objective.append(self.generative)
        if settings.n_supervised:
            objective.append(Discriminative(settings.dropout))
        if settings.sparsity_target is not None:
            objective.append(Sparsity(settings.sparsity_target, settings.sparsity_weight))
        lists_only = sparse.issparse(rows.X) and not rows.has_gaps
        self.source = Source(rows.X, model.encoding, self.targets, rows.weights, lists_only)
        # The update is one more pass through the weights, however small the batch.
        n_passes = 2 * settings.n_positive + shape[0] + settings.n_supervised + 2
        self.pace = Pace(model.threads(n_passes))
        self.trainer = Trainer(
            model,
            settings,
            objective + terms[1],
            state.moments,
            self.source.lists_only,
            self.pace.n_threads,
        )

    def feeds(self, numbers: Array) -> tuple[Array, Array]:
        """This epoch's row numbers for the generative and the discriminative term."""
        settings, generator = self.settings, self.state.generator(self.state.step, 1)
        order = generator.permutation(numbers) if settings.shuffle else numbers
        if not settings.n_supervised:
            return order, order[:0]
        labelled = order[self.rows.labelled[order]]
        if len(labelled) == len(order):
            return order[np.arange(len(order)) % settings.n_supervised < settings.n_positive], order
        # Few labels go round many times while the generative term sees each row once.
        supervised = _cycle(labelled, len(order), generator)
        guessed = order[~self.rows.labelled[order] & ~np.isnan(self.targets[order, 0])]
        if len(guessed) and len(labelled):
            # Guesses take their share of the places, but leave half to true labels.
            places = generator.random(len(order)) < min(
                0.5, len(guessed) / (len(guessed) + len(labelled))
            )
            supervised[places] = _cycle(guessed, places.sum(), generator)
        return order if settings.n_positive else order[:0], supervised

    def guess_labels(self, spent: float) -> None:
        """Labels the unlabelled rows that the model is surest of, more of them as the fit goes on.

        Each class gets guesses in proportion to its true labels, so that none can take over.
        """
        labelled = self.rows.labelled
        share = self.settings.self_training * np.clip(2 * spent - 0.4, 0, 1)
        self.targets[~labelled] = np.nan
        if not share:
            return
        logits = self.model.infer(Quantity.LOGITS, self.rows.X)
        guesses, certainty = (
            logits.argmax(axis=1),
            log_softmax(logits.astype(float), axis=1).max(axis=1),
        )
        codes, counts = np.unique(self.targets[labelled], return_counts=True)
        for code, count in zip(codes, counts, strict=True):
            candidates = np.flatnonzero(~labelled & (guesses == code))
            quota = int(share * (~labelled).sum() * count / counts.sum())
            self.targets[candidates[np.argsort(-certainty[candidates], kind="stable")[:quota]]] = (
                code
            )

    def run_steps(
        self, positive: Array, supervised: Array, rates: Array, totals: Array, mode: Mode
    ) -> None:
        state, has_gaps = self.state, self.rows.has_gaps
        self.trainer.run(
            self.source,
            has_gaps,
            positive,
            supervised,
            rates,
            state.seed,
            state.step,
            totals,
            mode,
            self.pace.n_threads,
        )
        state.step += len(rates)

    def gradient(self) -> tuple[Array, Array]:
        """Of one step on the first rows, with its weighted loss and weight. Call it once."""
        numbers, totals = np.arange(self.rows.X.shape[0]), np.zeros(2)
        labelled = numbers[self.rows.labelled]
        self.run_steps(numbers, labelled, np.zeros(1, np.float32), totals, Mode.GRADIENT_ONLY)
        return self.trainer.gradient, totals

    def apply(self, gradient: Array, rate: float) -> None:
        self.trainer.gradient[:] = gradient
        none = np.zeros(0, np.int64)
        self.run_steps(none, none, np.array([rate], np.float32), np.zeros(2), Mode.UPDATE_ONLY)

    def run_epoch(self, numbers: Array, first_rate: float, last_rate: float) -> dict[str, float]:
        settings = self.settings
        positive, supervised = self.feeds(numbers)
        n_steps = max(
            -(-len(positive) // (settings.n_positive or 1)),
            -(-len(supervised) // (settings.n_supervised or 1)),
        )
        rates = np.linspace(first_rate, last_rate, n_steps, endpoint=False, dtype=np.float32)
        totals, done = np.zeros(2), 0
        while done < n_steps:
            started, stop = time.perf_counter(), min(n_steps, done + self.pace.n_steps)
            self.run_steps(
                positive[done * settings.n_positive :],
                supervised[done * settings.n_supervised :],
                rates[done:stop],
                totals,
                Mode.WHOLE_STEP,
            )
            self.pace.record(stop - done, time.perf_counter() - started)
            done = stop

        record = {"learning_rate": first_rate}
        if self.rows.targets is not None and totals[0]:
            record["loss"] = float(totals[0] / totals[1])
        if settings.n_temperatures > 1:
            n_offers = settings.n_chains * (settings.n_temperatures - 1) * settings.n_gibbs_steps
            record["swap_rate"] = float(self.generative.swaps.sum() / max(1, n_offers * n_steps))
            self.generative.swaps[:] = 0
        return record
