"""log p(v), the partition function behind it, and the scores that do without it."""

import hashlib
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp
from sklearn.utils import check_scalar

from fastrbm._core import Core
from fastrbm._encoding import unit_type
from fastrbm._generation import MOST_STEPS, draw_seed
from fastrbm._model import Model
from fastrbm._native.inference import HiddenWeights, Quantity
from fastrbm._native.sampling import Annealer
from fastrbm._native.source import Source
from fastrbm._table import Table, find_extremes
from fastrbm._training import Rows
from fastrbm._typing import Array, Data, Matrix

MOST_STATES = 2**25
AUTOMATIC_STATES = 2**20
METHODS = ("auto", "exact", "ais", "reverse_ais")


class LogPartition(NamedTuple):
    value: float
    standard_error: float


def _n_states(model: Model) -> Array:
    """Of each column; infinite where they cannot be listed."""
    encoding, counts = model.encoding, np.empty(len(model.encoding.kinds))
    for kind, members in encoding.members.items():
        counts[members] = unit_type(kind).n_states(encoding.sizes[members])
    return counts


def _log2_visible_states(model: Model) -> float:
    return float(np.log2(_n_states(model)).sum())


def _sum_over_visible(model: Model) -> float:
    encoding, shape = model.encoding, _n_states(model).astype(int)
    n_states, parts = int(np.prod(shape)), []
    places = n_states // np.cumprod(shape)
    for first in range(0, n_states, 2**16):
        codes = np.arange(first, min(first + 2**16, n_states))[:, None] // places % shape
        cells = codes * encoding.span + encoding.offset
        parts.append(logsumexp(model.infer(Quantity.LOG_WEIGHT, cells)))
    return float(logsumexp(parts))


def _exact(model: Model) -> LogPartition:
    n_hidden, visible_bits = model.network.n_hidden, _log2_visible_states(model)
    if min(n_hidden, visible_bits) > np.log2(MOST_STATES):
        raise ValueError(
            f"method='exact' needs a layer with at most 2^{np.log2(MOST_STATES):.0f} states. "
            "Use method='ais'."
        )
    if visible_bits < n_hidden:
        return LogPartition(_sum_over_visible(model), 0.0)
    return LogPartition(
        float(logsumexp(HiddenWeights(model, model.threads(2**n_hidden)).run())), 0.0
    )


def _annealed(model: Model, X: Matrix, n_runs: int, n_steps: int, seed: int) -> LogPartition:
    """Forward from the base model, or, given rows, in reverse from them."""
    # Steps are shortest near the model, where the distribution changes fastest.
    betas = (1 - np.linspace(1, 0, n_steps + 1) ** 1.5).astype(np.float32)
    model, source = model.laid_out(packed=True), None
    if X is not None:
        rows = np.random.default_rng(seed).permutation(X.shape[0])[np.arange(n_runs) % X.shape[0]]
        source, betas = Source(X[rows], model.encoding), betas[::-1].copy()
    estimates = Annealer(model, source, n_runs, betas, seed, model.threads(n_runs * n_steps)).run()
    if X is not None:
        # Each run bounds its own row's log p(v), so the bounds are averaged as logarithms.
        return LogPartition(float(estimates.mean()), float(estimates.std(ddof=1) / np.sqrt(n_runs)))
    value = logsumexp(estimates) - np.log(n_runs)
    return LogPartition(
        float(value), float(np.exp(estimates - value).std(ddof=1) / np.sqrt(n_runs))
    )


class Likelihood(Core):
    _partitions: tuple[bytes, dict[Any, LogPartition]] = (b"", {})

    def free_energy(self, X: Data) -> Array:
        """-log p(v) - log Z for each row: the higher, the more unusual the row."""
        return -self._infer(Quantity.LOG_WEIGHT, X)

    def score_samples(self, X: Data) -> Array:
        """The pseudo-log-likelihood, sum_j log p(v_j | the rest): the lower, the more unusual.

        For binary data, it is the mean of what `BernoulliRBM.score_samples` draws at random.
        """
        return self._infer(Quantity.PSEUDO_LIKELIHOOD, X)

    def _read_complete(self, X: Data) -> Matrix:
        table, matrix = self._read(X)
        self._encoding.check_range(table, find_extremes(table))
        if find_extremes(Table(matrix)).has_gaps:
            raise ValueError(
                "The likelihood needs complete rows, but X has missing cells or unseen "
                "categories. `score_samples` takes those."
            )
        return matrix

    def log_partition(
        self,
        method: str = "auto",
        X: Data = None,
        *,
        n_runs: int = 100,
        n_steps: int = 10_000,
        random_state: Any = 0,
    ) -> LogPartition:
        """log Z and its standard error, remembered until the weights change.

        Parameters
        ----------
        method : {"auto", "exact", "ais", "reverse_ais"}
            "auto" is exact if a layer has at most 2^20 states, and otherwise AIS.
            AIS errs low, which flatters the likelihood; reverse AIS errs high.
        X : optional
            The rows that reverse AIS starts from.
        n_runs, n_steps : int
            The number of annealing runs, and of temperatures in each.
        random_state : int or RandomState
        """
        self._check_fitted()
        if method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}; got {method!r}.")
        check_scalar(n_runs, "n_runs", Integral, min_val=2, max_val=10**7)
        check_scalar(n_steps, "n_steps", Integral, min_val=1, max_val=MOST_STEPS)
        model, seed, matrix = self._model(), draw_seed(random_state), None
        if method == "auto":
            bits = min(model.network.n_hidden, _log2_visible_states(model))
            method = "exact" if bits <= np.log2(AUTOMATIC_STATES) else "ais"
        if method == "reverse_ais":
            if X is None:
                raise ValueError("method='reverse_ais' needs the rows X to start from.")
            matrix = self._read_complete(X)

        # The weights can be changed in place, so the cache goes by their values.
        weights = hashlib.blake2b(model.network.values.data).digest()
        cached_weights, cache = self._partitions
        if cached_weights != weights:
            cache = {}
            self._partitions = weights, cache
        key = (method, n_runs, n_steps, seed, matrix is None or Rows(matrix, False).checksum())
        if key not in cache:
            exact = method == "exact"
            cache[key] = _exact(model) if exact else _annealed(model, matrix, n_runs, n_steps, seed)
        return cache[key]

    def log_likelihood(
        self, X: Data, method: str = "auto", *, y: Data = None, **options: Any
    ) -> Array:
        """log p(v) for each row or, given `y`, log p(v, y).

        Real columns and targets count as densities in their own units. `method` and
        the other options are those of `log_partition`.
        """
        if not isinstance(method, str):
            raise ValueError("The second argument is `method`; pass the labels as y=.")
        matrix = self._read_complete(X)
        targets = None if y is None else self._read_targets(y, matrix.shape[0])
        model = self._model()
        total = model.infer(Quantity.LOG_WEIGHT, matrix) + self._encoding.log_jacobian(matrix)
        if targets is not None:
            labelled = ~np.isnan(targets[:, 0])
            outcome = model.infer(Quantity.LOG_PREDICTIVE, matrix, np.nan_to_num(targets))
            total += labelled * (outcome - np.log(getattr(self._target, "deviation", 1)).sum())
        return total - self.log_partition(method, X, **options).value
