"""A network with everything that the native jobs need to run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._encoding import Encoding
from fastrbm._native.chunks import Chunks
from fastrbm._native.heads.base import Head
from fastrbm._native.inference import Inference, Quantity, UnitSums
from fastrbm._native.network import Network
from fastrbm._native.source import Source
from fastrbm._native.units.base import Unit
from fastrbm._resources import threads_for
from fastrbm._table import Table, find_extremes
from fastrbm._typing import Array, Matrix

# These need no dense form of a sparse row.
_FROM_FIELDS = (Quantity.HIDDEN, Quantity.POSTERIOR, Quantity.LOGITS, Quantity.LOG_PREDICTIVE)
# From this many rows, packing the weights into panels repays its copy.
_MANY_ROWS = 1000


def _can_skip_dense_rows(X: Matrix) -> bool:
    return sparse.issparse(X) and not np.isnan(X.data).any()


@dataclass
class Model:
    network: Network
    encoding: Encoding
    make_head: Callable[[], Head]
    n_fill_steps: int  # mean-field steps that infer a row's missing cells
    n_jobs: int | None

    @property
    def units(self) -> list[Unit]:
        return self.encoding.units

    def threads(self, n_passes: float) -> int:
        """For a job that takes `n_passes` rows through the weights."""
        network = self.network
        # Beside the product, each unit costs about as much as 50 multiply-adds.
        work = (network.n_visible + 50) * (network.n_hidden + 50)
        return threads_for(n_passes * work, self.n_jobs)

    def laid_out(self, packed: bool) -> "Model":
        if self.network.packed == packed:
            return self
        return replace(self, network=self.network.copy(packed))

    def infer(
        self, quantity: Quantity, X: Matrix, targets: Array | None = None, dtype: Any = np.float32
    ) -> Array:
        return self.inference(quantity, X, targets, dtype).run()

    def inference(
        self, quantity: Quantity, X: Matrix, targets: Array | None = None, dtype: Any = np.float32
    ) -> Inference:
        n_rows = X.shape[0]
        lists_only = quantity in _FROM_FIELDS and _can_skip_dense_rows(X)
        model, n_passes = self, n_rows
        if quantity == Quantity.PSEUDO_LIKELIHOOD:
            model, n_passes = self.laid_out(packed=False), 16 * n_rows
        elif n_rows >= _MANY_ROWS:
            model = self.laid_out(packed=True)
        source = Source(X, self.encoding, targets, lists_only=lists_only)
        return Inference(model, source, quantity, dtype, self.threads(n_passes))

    def mean_units(self, X: Matrix) -> Array:
        """The mean of each visible unit over the rows where it is observed."""
        source = Source(X, self.encoding, lists_only=_can_skip_dense_rows(X))
        totals, counts = UnitSums(self, source).run()
        return totals / np.maximum(counts, 1)

    def run_checked(self, job: Chunks, table: Table) -> Array:
        """The reader flags suspect cells as it goes, which saves a pass over clean data."""
        result = job.run()
        infinite, clipped = job.found()
        if infinite or (clipped and self.encoding.strict.any()):
            self.encoding.check_range(table, find_extremes(table))
        return result
