"""New rows and filled gaps, from the shared Gibbs step."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from fastrbm._core import WIDE, Core
from fastrbm._native.sampling import Resampler, Sampler
from fastrbm._native.source import Source
from fastrbm._output import find_gaps, new_rows, with_gaps_filled
from fastrbm._resources import require_memory
from fastrbm._table import find_extremes
from fastrbm._targets import Classes
from fastrbm._typing import Array, Data

MOST_STEPS = 10**8
SMALL_MODEL = 32  # hidden units, up to which chains mix without help
BLOCK_CELLS = 2**22  # decoded at a time


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


class Generation(Core):
    def _warn_if_not_generative(self) -> None:
        if getattr(self, "objective", None) == "discriminative":
            warnings.warn(
                "objective='discriminative' does not train p(v), so this result means little.",
                stacklevel=3,
            )

    def _targets_for(self, y: Data, n_samples: int) -> Array:
        """`y` is one label or target, or one for each row."""
        one_row = np.ndim(y) == (0 if getattr(self._target, "flat", True) else 1)
        if one_row:
            return np.repeat(self._read_targets([y], 1), n_samples, axis=0)
        return self._read_targets(y, n_samples)

    def sample(
        self,
        n_samples: int = 1,
        y: Data = None,
        random_state: Any = None,
        *,
        n_steps: Any = "auto",
        draw: bool | str = "auto",
        label_strength: Any = "auto",
        method: str = "gibbs",
        return_swap_rate: bool = False,
    ) -> Any:
        """Draw new rows, in the units, columns and categories of the training data.

        Parameters
        ----------
        n_samples : int
        y : label, target or array of them, optional
            One for all the rows, or one for each.
        random_state : int or RandomState, optional
        n_steps : int or "auto"
            Gibbs steps for each row's chain. "auto" is 1,000 for "paper", and 20 for "gibbs"
            with over 32 hidden units (2 after CD-1), where long chains drift from the data;
            else 200.
        draw : bool or "auto"
            Whether the last step gives a draw or its mean. "auto" gives means for
            intensities, such as grey pixels, and draws for all other data.
        label_strength : float or "auto"
            The power of p(y | h). At 1 the rows follow p(v | y); more makes them more
            typical of y. For a classifier with over 32 hidden units, "auto" is 10, or 30
            with 400 or more visible units; else it is 1.
        method : {"gibbs", "pt", "paper"}
            "pt" runs `n_temperatures` tempered copies of each chain. "paper" is the
            sRBM paper's procedure: a uniform random start and a strength of 1.
        return_swap_rate : bool
            With "pt", also return the share of swaps that were taken.
        """
        self._check_fitted()
        self._validate_params()
        self._warn_if_not_generative()
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        if method not in ("gibbs", "pt", "paper"):
            raise ValueError(f"method must be 'gibbs', 'pt' or 'paper'; got {method!r}.")
        if draw not in (True, False, "auto"):
            raise ValueError(f"draw must be True, False or 'auto'; got {draw!r}.")
        if return_swap_rate and method != "pt":
            raise ValueError("return_swap_rate needs method='pt'.")
        large = self._network.n_hidden > SMALL_MODEL and method != "paper"
        if label_strength == "auto":
            strong = 30.0 if self._encoding.n_visible >= WIDE else 10.0
            label_strength = strong if large and isinstance(self._target, Classes) else 1.0
        if n_steps == "auto":
            # CD shapes the model only within a few steps of the data.
            few = min(20, 2 * self.n_gibbs_steps) if self.sampler == "cd" else 20
            n_steps = 1000 if method == "paper" else few if large and method == "gibbs" else 200
        check_scalar(n_steps, "n_steps", Integral, min_val=1, max_val=MOST_STEPS)
        check_scalar(label_strength, "label_strength", Real, min_val=0, max_val=1000)
        require_memory(16 * n_samples * self._encoding.n_visible, f"Drawing {n_samples:,} rows")

        targets = None if y is None else self._targets_for(y, n_samples)
        generator = np.random.default_rng(draw_seed(random_state))
        starts, start_numbers = self._chain_starts(targets, n_samples, method, generator)
        n_copies = self.n_temperatures if method == "pt" else 1
        model = self._model().laid_out(packed=True)
        sampler = Sampler(
            model,
            starts,
            start_numbers,
            targets,
            label_strength,
            n_steps,
            n_copies,
            not self._encoding.graded if draw == "auto" else bool(draw),
            int(generator.integers(2**63)),
            model.threads(n_samples * n_copies * n_steps),
        )
        rows = new_rows(self._encoding, self._encoding.decode(sampler.run()), self._columns)
        if return_swap_rate:
            return rows, float(sampler.swaps.mean() / (n_steps * (n_copies - 1)))
        return rows

    def _chain_starts(
        self, targets: Array | None, n_samples: int, method: str, generator: np.random.Generator
    ) -> tuple[Array, Array]:
        """Rows of hidden probabilities, padded for the kernels, and the row of each chain."""
        numbers, starts = np.zeros(n_samples, np.int64), self._network["hidden_mean"][None]
        if method == "paper":
            starts = np.full_like(starts, 0.5)
        elif self._starts is not None:
            numbers, starts = (
                self._starts.choose(targets, n_samples, generator),
                self._starts.hidden,
            )
        return np.pad(starts.astype(np.float32), [(0, 0), (0, -starts.shape[1] % 16)]), numbers

    def gibbs(self, X: Data, random_state: Any = None) -> Data:
        """One Gibbs step, v -> h -> v, from each row.

        Without `random_state`, successive calls continue one stream of random numbers.
        """
        table, matrix = self._read(X)
        if random_state is None:
            self._n_gibbs_calls = getattr(self, "_n_gibbs_calls", 0) + 1
            random_state = self._state.generator(self._n_gibbs_calls, 3).integers(2**32)
        model = self._model()
        job = Resampler(
            model,
            Source(matrix, self._encoding),
            False,
            1,
            0,
            draw_seed(random_state),
            model.threads(2 * matrix.shape[0]),
        )
        cells = self._encoding.decode(model.run_checked(job, table))
        return new_rows(self._encoding, cells, None if table.frame is None else self._columns)

    def impute(
        self,
        X: Data,
        y: Data = None,
        *,
        draw: bool = False,
        n_steps: int = 100,
        random_state: Any = None,
    ) -> Data:
        """A copy of X with each missing cell filled from its row's other cells.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
        y : array, optional
            The rows' labels or targets, as further evidence.
        draw : bool
            If False, conditional means, and the most probable categories. If True,
            one joint draw; call it several times for multiple imputation.
        n_steps : int
            Gibbs steps. Means are averaged over the last four fifths of them.
        random_state : int or RandomState, optional
            Without it, means are the same on each call, and draws are not.
        """
        table, matrix = self._read(X)
        self._warn_if_not_generative()
        check_scalar(n_steps, "n_steps", Integral, min_val=1, max_val=MOST_STEPS)
        self._encoding.check_range(table, find_extremes(table))
        targets = None if y is None else self._read_targets(y, matrix.shape[0])
        generator = np.random.default_rng(
            draw_seed(0 if random_state is None and not draw else random_state)
        )
        gaps = rows, columns = find_gaps(table)
        cells = np.empty(len(rows))
        incomplete = np.unique(rows)
        n_averaged = 0 if draw else n_steps - n_steps // 5
        model = self._model().laid_out(packed=True)
        size = max(64, BLOCK_CELLS // self._encoding.n_visible)
        for first in range(0, len(incomplete), size):
            some = incomplete[first : first + size]
            units = Resampler(
                model,
                Source(matrix[some], self._encoding, None if targets is None else targets[some]),
                True,
                n_steps - n_averaged,
                n_averaged,
                int(generator.integers(2**63)),
                model.threads(len(some) * n_steps),
            ).run()
            here = slice(*np.searchsorted(rows, [some[0], some[-1] + 1]))
            decoded = self._encoding.decode(units)
            cells[here] = decoded[np.searchsorted(some, rows[here]), columns[here]]
        return with_gaps_filled(X, table, self._encoding, gaps, cells)
