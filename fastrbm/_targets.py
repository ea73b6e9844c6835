"""Labels and real targets as float32 rows, NaN where a row is unlabelled."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastrbm._native.outcomes.gaussian import Gaussian
from fastrbm._native.outcomes.softmax import Softmax
from fastrbm._table import is_missing
from fastrbm._typing import Array, Data


def read_labels(y: Data) -> Array:
    if isinstance(y, list | tuple) and -1 in y and any(isinstance(label, str) for label in y):
        y = np.array(y, dtype=object)  # or NumPy would turn the marker into "-1"
    if hasattr(y, "iloc") and not y.isna().to_numpy().any():
        y = np.asarray(y)  # keeps nullable integers and booleans as they are
    return column_or_1d(y, warn=True)


def _missing(labels: Array) -> Array:
    if labels.dtype == object:
        return np.array([is_missing(label) for label in labels], dtype=bool)
    return np.isnan(labels) if labels.dtype.kind == "f" else np.zeros(len(labels), bool)


def _is_minus_one(labels: Array) -> Array:
    return labels == -1 if labels.dtype.kind in "ifO" else np.zeros(len(labels), bool)


def _distinct(labels: Array) -> Array:
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
    try:
        return np.unique(labels)
    except TypeError:
        raise ValueError("y mixes strings and numbers.") from None


def _minus_one_is_a_class(others: Array) -> bool:
    """What semi_supervised="auto" makes of a -1 beside the labels `others`."""
    if others.dtype.kind not in "iuf":
        return False
    if others.tolist() == [0, 1]:
        raise ValueError(
            "y holds -1, 0 and 1, which may be three classes, or two with unlabelled rows. "
            "Pass semi_supervised=False for the first, or semi_supervised=True for the second."
        )
    return len(others) < 2 or others[0] < 0


@dataclass(eq=False)
class Classes:
    values: Array
    semi_supervised: bool  # whether rows may come without a label
    outcome: ClassVar = Softmax

    @classmethod
    def learn(cls, y: Data, semi_supervised: bool | str) -> Self:
        labels = read_labels(y)
        labels = labels[~_missing(labels)]
        marked = _is_minus_one(labels)
        if marked.any() and semi_supervised:
            others = _distinct(labels[~marked])
            if semi_supervised is True or not _minus_one_is_a_class(others):
                labels = labels[~marked]
        if not len(labels):
            raise ValueError("y has no labelled rows: all are NaN or marked with -1.")
        values = _distinct(labels)
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise ValueError("y contains infinity.")
        check_classification_targets(np.repeat(values, 3))
        return cls(values, semi_supervised is True)

    @property
    def n_outputs(self) -> int:
        return len(self.values)

    def encode(self, y: Data) -> Array:
        labels = read_labels(y)
        unlabelled = _missing(labels)
        if unlabelled.any() and not self.semi_supervised:
            raise ValueError(
                "y contains NaN. To learn from those rows without a label, pass "
                "semi_supervised=True."
            )
        if -1 not in self.values.tolist():
            unlabelled[~unlabelled] = _is_minus_one(labels[~unlabelled])
        lookup = {value: code for code, value in enumerate(self.values.tolist())}
        codes = np.full((len(labels), 1), np.nan, np.float32)
        try:
            codes[~unlabelled, 0] = [lookup[label] for label in labels[~unlabelled].tolist()]
        except KeyError as error:
            raise ValueError(f"y holds {error}, which is not one of the classes.") from None
        return codes


@dataclass(eq=False)
class Reals:
    mean: Array
    deviation: Array
    flat: bool  # whether y is a vector
    semi_supervised: bool
    held_out_variance: Array | None = None  # of the standardised errors
    outcome: ClassVar = Gaussian

    @staticmethod
    def _read(y: Data, allow_nan: bool) -> Array:
        values = check_array(
            y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
        )
        missing = np.isnan(values.reshape(len(values), -1))
        if missing.any() and not allow_nan:
            raise ValueError(
                "y contains NaN. To learn from those rows without a target, pass "
                "semi_supervised=True."
            )
        if (missing.any(axis=1) != missing.all(axis=1)).any():
            raise ValueError("A row of y has only some of its targets; give all or none.")
        return values

    @classmethod
    def learn(cls, y: Data, semi_supervised: bool | str) -> Self:
        values = cls._read(y, semi_supervised is True)
        columns = values.reshape(len(values), -1)
        columns = columns[~np.isnan(columns[:, 0])]
        if not len(columns):
            raise ValueError("y has no labelled rows: all are NaN.")
        size = np.abs(columns).max(axis=0)
        size[size == 0] = 1
        deviation = (columns / size).std(axis=0) * size
        deviation = np.where(np.ptp(columns, axis=0) > 0, deviation, size)
        mean = (columns / size).mean(axis=0) * size
        return cls(mean, deviation, values.ndim == 1, semi_supervised is True)

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    def encode(self, y: Data) -> Array:
        values = self._read(y, self.semi_supervised)
        values = values.reshape(len(values), -1)
        if values.shape[1] != self.n_outputs:
            raise ValueError(f"y has {values.shape[1]} targets; the model has {self.n_outputs}.")
        standard = np.clip((values - self.mean) / self.deviation, -1e6, 1e6)
        return np.ascontiguousarray(standard, np.float32)

    def shaped(self, values: Array) -> Array:
        return values[:, 0] if self.flat else values


def infer_task(y: Any) -> str:
    if getattr(y, "dtype", None) == "category":
        return "classification"
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] > 1:
        return "regression"
    values = values.ravel()
    values = values[~_missing(values)]
    if values.dtype == object and not any(isinstance(value, str) for value in values):
        values = np.array(values.tolist())
    if values.dtype.kind not in "iuf":
        return "classification"
    if (values != np.round(values)).any():
        return "regression"

    codes, counts = np.unique(values.astype(float), return_counts=True)
    if len(codes) > 2 and codes[0] == -1:
        codes, counts = codes[1:], counts[1:]
    if len(codes) <= 2:
        return "classification"
    steps = np.diff(codes)
    if codes[0] in (0, 1) and len(codes) >= 0.9 * (codes[-1] - codes[0] + 1):
        # Counts run 0, 1, 2, ... too, but they dwindle.
        dwindling = len(codes) > 4 and max(8 * counts[-1], 3 * counts[-2]) < counts.max()
        like_codes = not dwindling and counts.sum() >= 2 * len(codes)
    else:
        a_scale = len(codes) > 4 and (steps == steps[0]).all()
        few = len(codes) <= 20 and counts.sum() >= 5 * len(codes)
        like_codes = values.dtype.kind != "f" and few and not a_scale
    if not like_codes:
        raise ValueError(
            f"y holds {len(codes)} whole numbers from {codes[0]:g} to {codes[-1]:g}, which may be "
            "classes or quantities. Pass task='classification' or task='regression'."
        )
    return "classification"
