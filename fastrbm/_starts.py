"""Where sampling chains start: the mean hidden state of groups of similar training rows.

Chains on a real model rarely leave their mode, and from a random start most end
up in the same few. No group is small enough to stand for a single row.
"""

from dataclasses import dataclass

import numpy as np

from fastrbm._typing import Array

SMALLEST_GROUP = 8
MOST_GROUPS = 64  # unless there are more classes
SAMPLE_ROWS = 1000


@dataclass(eq=False)
class Starts:
    hidden: Array  # groups x hidden units
    targets: Array  # the class code, or the mean standardised targets; no columns if unsupervised
    counts: Array

    def choose(self, targets: Array | None, n_chains: int, generator: np.random.Generator) -> Array:
        """A group for each chain, by size, from those whose target is nearest the chain's."""
        if targets is None:
            return generator.choice(len(self.counts), n_chains, p=self.counts / self.counts.sum())
        chosen = np.empty(n_chains, np.int64)
        for first in range(0, n_chains, 4096):
            some = np.nan_to_num(targets[first : first + 4096, None] - self.targets)
            distances = np.abs(some).sum(axis=2)
            near = distances <= distances.min(axis=1, keepdims=True) + 0.1
            # The winner of an exponential race is drawn in proportion to its rate.
            times = generator.exponential(size=near.shape) / self.counts
            chosen[first : first + 4096] = np.where(near, times, np.inf).argmin(axis=1)
        return chosen

    def keeping_other_classes(self, old: "Starts") -> "Starts":
        kept = ~np.isin(old.targets[:, 0], self.targets[:, 0])
        return Starts(
            *(np.concatenate([new, vars(old)[name][kept]]) for name, new in vars(self).items())
        )


def _halve(points: Array, numbers: Array, largest: int) -> list[Array]:
    """Splits at the median along the line from the mean to the farthest point, again and again."""
    if len(numbers) <= largest or len(numbers) < 2 * SMALLEST_GROUP:
        return [numbers]
    centred = points[numbers] - points[numbers].mean(axis=0)
    farthest = centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    order = numbers[np.argsort(np.einsum("ij,j->i", centred, farthest), kind="stable")]
    return [group for half in np.array_split(order, 2) for group in _halve(points, half, largest)]


def find_starts(hidden: Array, targets: Array | None, classes: bool) -> Starts | None:
    numbers, largest = np.arange(len(hidden)), 2 * len(hidden) // MOST_GROUPS
    if targets is None:
        targets, parts = np.zeros((len(hidden), 0)), [numbers]
    elif classes:
        parts = [numbers[targets[:, 0] == code] for code in np.unique(targets)]
    else:
        parts = _halve(targets, numbers, 2 * largest)
    points = np.ascontiguousarray(hidden[:, :128])  # enough units to tell rows apart
    groups = [
        g for part in parts if len(part) >= SMALLEST_GROUP for g in _halve(points, part, largest)
    ]
    if not groups:
        return None
    return Starts(
        np.array([hidden[group].mean(axis=0) for group in groups]),
        np.array([targets[group].mean(axis=0, dtype=float) for group in groups]),
        np.array([len(group) for group in groups], float),
    )
