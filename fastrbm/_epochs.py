"""The course of one `fit`: the rate schedule, validation and early stopping."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastrbm._native.network import Network
from fastrbm._training import Rows, Settings, State
from fastrbm._typing import Array

MOST_HELD_OUT = 5000


@dataclass
class Progress:
    """Where a fit stands. With the model's state, this is all that resuming needs."""

    n_epochs: int
    validating: bool
    patience: int
    held_out: Array  # row numbers
    initial: Network | None  # to train again on all the rows, once validation has set the length
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = np.inf
    best: Network | None = None
    finished: bool = False
    fingerprint: dict[str, Any] = field(default_factory=dict)

    def rates(self, settings: Settings) -> tuple[float, float]:
        """At the start and the end of this epoch."""
        slope = settings.learning_rate * settings.decay / self.n_epochs
        first = settings.learning_rate - slope * self.epoch
        return first, first - slope

    def note_loss(self, loss: float, network: Network) -> None:
        if loss < self.best_loss:
            self.best_loss, self.best_epoch = loss, self.epoch
            self.best = network.copy(packed=True)

    @property
    def stage_is_over(self) -> bool:
        stalled = self.validating and self.epoch - self.best_epoch >= self.patience
        return stalled or self.epoch >= self.n_epochs

    def start_again(self, settings: Settings) -> None:
        """A run as long, in summed learning rate, as the best one, but decaying to its end."""
        best = max(self.best_epoch, 1)
        self.n_epochs = round(2 * best - best**2 / self.n_epochs) if settings.decay else best
        self.epoch, self.validating, self.held_out = 0, False, self.held_out[:0]
        self.initial = self.best = None


def hold_out(rows: Rows, fraction: float, stratified: bool, state: State) -> Array:
    """Row numbers for validation: shuffled, labelled, and from each class in proportion.

    Unlike scikit-learn's splitters, this takes classes of one row, and leaves them in training.
    """
    usable = rows.labelled if rows.weights is None else rows.labelled & (rows.weights > 0)
    numbers = state.generator(0, 2).permutation(np.flatnonzero(usable))
    fraction = min(fraction, MOST_HELD_OUT / max(len(numbers), 1))
    n_wanted = round(fraction * len(numbers))
    if stratified:
        assert rows.targets is not None
        numbers = numbers[np.argsort(rows.targets[numbers, 0], kind="stable")]
        labels = rows.targets[numbers, 0]
        numbers = numbers[1:][labels[1:] == labels[:-1]]
    n_wanted = min(max(n_wanted, 1), len(numbers) - (not stratified))
    if n_wanted < 1:
        raise ValueError("early_stopping needs more rows than these, or X_val.")
    return np.sort(numbers[((np.arange(n_wanted) + 0.5) * len(numbers) / n_wanted).astype(int)])
