"""RBMs whose hidden representation is smoothed over a graph of the training rows."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from fastrbm._base import BaseRBM, resolve
from fastrbm._core import AUTO, COUNT, NON_NEGATIVE, POSITIVE
from fastrbm._model import Model
from fastrbm._native.network import Network
from fastrbm._native.terms.base import Term
from fastrbm._native.terms.neighbours import Neighbours
from fastrbm._native.terms.signed import Signed
from fastrbm._neighbours import neighbour_distances
from fastrbm._table import checked_matrix
from fastrbm._targets import Classes
from fastrbm._training import Rows, State
from fastrbm._typing import Data, Matrix

PAPER_WEIGHT = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class GraphRegularised(BaseRBM):
    graph_weight: float | str = "auto"
    rule: str = "gradient"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseRBM._parameter_constraints,
        "graph_weight": [NON_NEGATIVE, AUTO],
        "rule": [StrOptions({"gradient", "paper"})],
        "n_neighbors": [COUNT],
        "weights": [StrOptions({"binary", "heat"})],
        "heat_width": [POSITIVE, AUTO],
    }

    @property
    def _literal(self) -> bool:
        return self.rule == "paper"

    def _weight(self, automatic: float) -> float:
        return resolve(self.graph_weight, PAPER_WEIGHT if self._literal else automatic)

    def _placed(self, term: Term) -> tuple[list[Term], list[Term]]:
        return ([term], []) if self._literal else ([], [term])


@dataclass(eq=False, repr=False, kw_only=True)
class SLRBM(GraphRegularised):
    """The Signed Laplacian RBM: rows of a class attract, and rows of different classes repel.

    `fit` takes labels, and `transform` does not. The parameters are listed in docs/api.md.
    """

    _target_types: ClassVar[tuple[type, ...]] = (Classes,)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _learn_target(self, y: Data, classes: Data = None) -> None:
        self._target = Classes.learn(y if classes is None else classes, semi_supervised=False)

    @staticmethod
    def _sharpness(n_hidden: int) -> float:
        return 20 / np.sqrt(n_hidden)

    def _terms(self, model: Model, rows: Rows, state: State) -> tuple[list[Term], list[Term]]:
        if not rows.all_labelled:
            raise ValueError("SLRBM needs a label for every row.")
        n_hidden = model.network.n_hidden
        if state.centres is None:
            state.centres = Network(1, n_hidden, self._target.n_outputs)
            state.centres["theta"][:] = 0.5
        sharpness = self._sharpness(n_hidden)
        # The penalty competes with log p(v), which grows with the number of visible units.
        weight = self._weight(0.4 * model.network.n_visible * sharpness)
        return self._placed(Signed(weight, self._literal, state.centres, sharpness))


@dataclass(eq=False, repr=False, kw_only=True)
class GraphRBM(GraphRegularised):
    """An RBM that keeps neighbouring rows close in the hidden layer.

    The parameters are listed in docs/api.md.
    """

    n_neighbors: int = 10
    weights: str = "binary"
    heat_width: float | str = "auto"
    _graph = None  # the user's, during a fit

    def fit(
        self,
        X: Data,
        y: Data = None,
        sample_weight: Data = None,
        *,
        graph: Data = None,
        **options: Any,
    ) -> Self:
        """Train the model, with the options of `RBM.fit`.

        `graph` is a matrix of edge weights, of shape (n_samples, n_samples) and best
        sparse, to use instead of the nearest-neighbour graph.
        """
        self._graph = graph
        try:
            return super().fit(X, y, sample_weight, **options)
        finally:
            del self._graph

    def _side_input(self) -> Rows | None:
        return None if self._graph is None else Rows(checked_matrix(self._graph), has_gaps=False)

    def _neighbour_graph(self, model: Model, X: Matrix) -> Matrix:
        n_rows = X.shape[0]
        if n_rows == 1:
            return sparse.csr_array((1, 1))
        graph = neighbour_distances(replace(model, n_fill_steps=0), X, self.n_neighbors)
        squares = graph.data**2
        graph.data = np.ones_like(squares)
        if self.weights == "heat":
            graph.data = np.exp(-squares / resolve(self.heat_width, squares.mean() or 1))
        return graph.maximum(graph.T)

    def _terms(self, model: Model, rows: Rows, state: State) -> tuple[list[Term], list[Term]]:
        n_rows = rows.X.shape[0]
        if self._graph is None:
            graph = self._neighbour_graph(model, rows.X)
        else:
            graph = sparse.csr_array(checked_matrix(self._graph), dtype=float)
            if graph.shape != (n_rows, n_rows) or not np.isfinite(graph.data).all():
                raise ValueError(f"graph must be finite and of shape {(n_rows, n_rows)}.")
            graph = (graph + graph.T) / 2
        shape = (n_rows, model.network.n_hidden)
        if state.row_means is None:
            state.row_means = np.full(shape, -1, np.float32)
        degree = abs(graph).sum() / n_rows or 1
        weight = self._weight(0.1 * model.network.n_visible / degree / shape[1])
        return self._placed(Neighbours(weight, self._literal, graph, state.row_means))
