"""What every estimator holds: its parameters, its fitted state and the hidden representation."""

from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from fastrbm._model import Model
from fastrbm._model_file import write
from fastrbm._native.heads.base import Head
from fastrbm._native.inference import Quantity
from fastrbm._native.network import Network
from fastrbm._table import Table, read_table
from fastrbm._typing import Array, Data, Matrix

WIDE = 400  # visible units, from which data is more like pixels or words than a table

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, 2**31 - 1, closed="both")
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
RATE = Interval(Real, 0, 1, closed="left")
SHARE = Interval(Real, 0, 1, closed="neither")


class Section:
    """A fitted attribute that is a live view of part of the network."""

    def __init__(self, name: str, transposed: bool = False) -> None:
        self.name, self.transposed = name, transposed

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        check_is_fitted(estimator)
        if estimator._network.packed:  # the faster layout lasts until someone looks
            estimator._network = estimator._network.copy(packed=False)
        view = estimator._network[self.name]
        return view.T if self.transposed else view

    def __set__(self, estimator: Any, value: Data) -> None:
        view = self.__get__(estimator)
        if np.size(value) not in (1, view.size):
            raise ValueError(f"Expected an array of shape {view.shape}, got {np.shape(value)}.")
        view[...] = value


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    """See docs/api.md."""

    n_components: int | str = "auto"
    learning_rate: float | str = "auto"
    batch_size: int | str = "auto"
    n_iter: int | str = "auto"
    visible: Any = "auto"
    sampler: str = "auto"
    n_gibbs_steps: int = 1
    n_temperatures: int = 10
    optimizer: str = "auto"
    momentum: float | str = "auto"
    schedule: str = "auto"
    weight_decay: float | str = "auto"
    centering: bool | str = "auto"
    sparsity_target: float | None = None
    sparsity_weight: float = 1.0
    shuffle: bool = True
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int | str = "auto"
    warm_start: bool = False
    verbose: int = 0
    random_state: Any = None
    n_jobs: int | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [COUNT, AUTO],
        "learning_rate": [POSITIVE, AUTO],
        "batch_size": [COUNT, AUTO],
        "n_iter": [Interval(Integral, 0, None, closed="left"), AUTO],
        "visible": [str, "array-like"],
        "sampler": [StrOptions({"auto", "cd", "pcd", "pt"})],
        "n_gibbs_steps": [COUNT],
        "n_temperatures": [Interval(Integral, 2, 1000, closed="both")],
        "optimizer": [StrOptions({"auto", "adam", "sgd"})],
        "momentum": [RATE, AUTO],
        "schedule": [StrOptions({"auto", "decay", "constant"})],
        "weight_decay": [NON_NEGATIVE, AUTO],
        "centering": ["boolean", AUTO],
        "sparsity_target": [SHARE, None],
        "sparsity_weight": [NON_NEGATIVE],
        "shuffle": ["boolean"],
        "early_stopping": ["boolean", AUTO],
        "validation_fraction": [SHARE],
        "n_iter_no_change": [COUNT, AUTO],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "n_jobs": [
            Interval(Integral, None, -1, closed="right"),
            Interval(Integral, 1, 1024, closed="both"),
            None,
        ],
    }


class Core(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Parameters, BaseEstimator):
    components_ = Section("weights", transposed=True)
    intercept_hidden_ = Section("hidden_bias")
    intercept_visible_ = Section("visible_bias")

    _predicts: ClassVar[bool] = False
    _target_types: ClassVar[tuple[type, ...]] = (type(None),)
    _network: Any = None
    _encoding: Any
    _target: Any
    _state: Any
    _starts: Any
    _columns: Any
    _n_fill_steps: int
    n_features_in_: int

    def __sklearn_is_fitted__(self) -> bool:
        return self._network is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        return self._network.n_hidden

    @property
    def visible_(self) -> Array:
        """The unit type of each column."""
        check_is_fitted(self)
        return self._encoding.kinds.copy()

    @property
    def categories_(self) -> dict[int, list[Any]]:
        """The categories of each categorical column, by its position, in the order of its units."""
        check_is_fitted(self)
        return {column: list(values) for column, values in self._encoding.categories.items()}

    @property
    def visible_variance_(self) -> Array:
        """The learned variance of each Gaussian unit, and NaN for other units."""
        real = np.repeat(self.visible_ == "gaussian", self._encoding.sizes)
        return np.where(real, np.exp(self._network["log_variance"]), np.nan)

    def _make_head(self) -> Head:
        return Head()

    def _model(self, network: Network | None = None) -> Model:
        return Model(
            self._network if network is None else network,
            self._encoding,
            self._make_head,
            self._n_fill_steps,
            self.n_jobs,
        )

    def _check_fitted(self) -> None:
        if self._network is None:  # the full check costs as much as predicting a row
            check_is_fitted(self)

    def _check_columns(self, X: Data, table: Table, reset: bool) -> None:
        named = hasattr(X, "columns")
        # With no names and the right count, scikit-learn's check would find nothing, slowly.
        if (
            reset
            or named
            or table.numbers.shape[1] != self.n_features_in_
            or hasattr(self, "feature_names_in_")
        ):
            validate_data(self, X if named else table.numbers, reset=reset, skip_check_array=True)

    def _read(self, X: Data) -> tuple[Table, Matrix]:
        self._check_fitted()
        table = read_table(X)
        self._check_columns(X, table, reset=False)
        return table, self._encoding.matrix(table)

    def _read_targets(self, y: Data, n_rows: int) -> Array:
        if not self._predicts:
            raise ValueError(f"{type(self).__name__} has no outcome, so it takes no y here.")
        targets = self._target.encode(y)
        if len(targets) != n_rows:
            raise ValueError(f"y has {len(targets)} rows, but {n_rows} are needed.")
        return targets

    def _infer(
        self, quantity: Quantity, X: Data, y: Data = None, dtype: Any = None, make_head: Any = None
    ) -> Array:
        table, matrix = self._read(X)
        targets = None if y is None else self._read_targets(y, matrix.shape[0])
        dtype = dtype or (np.float32 if table.numbers.dtype == np.float32 else np.float64)
        model = self._model()
        model.make_head = make_head or model.make_head
        return model.run_checked(model.inference(quantity, matrix, targets, dtype), table)

    def transform(self, X: Data) -> Array:
        """The hidden representation E[h | v], of shape (n_samples, n_components)."""
        return self._infer(Quantity.HIDDEN, X)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, without pickle, that `fastrbm.load` reads."""
        check_is_fitted(self)
        write(path, self)
