"""The map between the user's columns and the visible units, in both directions."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._native import units
from fastrbm._native.units.base import Unit
from fastrbm._table import Extremes, Table, dense_column
from fastrbm._typing import Array, Matrix

# Keeps Gaussian units, and the products with them, far from overflow.
FARTHEST = 1e4


@cache
def unit_type(name: str) -> type[Unit]:
    """The class in `_native/units/<name>.pyx`."""
    known = sorted({module.name for module in iter_modules(units.__path__)} - {"base"})
    if name not in known:
        raise ValueError(f"visible holds {name!r}; use 'auto' or one of {known}.")
    return getattr(import_module(f"{units.__name__}.{name}"), name.capitalize())


@dataclass(eq=False)
class Encoding:
    """A numeric cell x becomes t = (x - offset) / span, and then gain asinh(t) + shift
    unless the gain is 0. A categorical cell becomes one unit per category."""

    kinds: Array  # the unit type of each column
    offset: Array
    span: Array
    gain: Array
    shift: Array
    low: Array  # the training range
    high: Array
    strict: Array  # the columns that the user declared Bernoulli, which must lie in [0, 1]
    categories: dict[int, list[Any]]
    graded: bool  # whether the cells are intensities, best drawn as their means

    def __post_init__(self) -> None:
        n_columns = len(self.kinds)
        self.levels = np.zeros(n_columns, np.int32)
        for column, values in self.categories.items():
            self.levels[column] = len(values)
        self.has_categories = bool(self.categories)
        self.sizes = np.maximum(self.levels, 1)
        self.starts = (np.cumsum(self.sizes) - self.sizes).astype(np.int32)
        self.n_visible = int(self.sizes.sum())
        self.members = {str(kind): self.kinds == kind for kind in np.unique(self.kinds)}
        self.units = [
            unit_type(kind)(self.starts[members], self.sizes[members])
            for kind, members in self.members.items()
        ]

        # The form that the native reader takes.
        self.affine = np.stack([self.offset, 1 / self.span])
        self.rescaled = bool(self.offset.any() or (self.span != 1).any())
        self.mostly_nonzero = bool(np.mean((self.kinds == "gaussian") & (self.offset != 0)) > 0.7)
        self.warped = bool(self.gain.any())
        binary = self.kinds == "bernoulli"
        self.bounds = np.zeros((4, n_columns + 16), np.float32)
        self.bounds[:, :n_columns] = [
            self.gain,
            self.shift,
            np.where(binary, 0, -FARTHEST),
            np.where(binary, 1, FARTHEST),
        ]

    def matrix(self, table: Table) -> Matrix:
        """The table as numbers, with codes for categories and NaN for unseen ones."""
        for column in table.texts.keys() - self.categories.keys():
            cells = table.texts[column]
            if any(isinstance(cell, str | bytes) for cell in cells):
                raise ValueError(f"Column {table.name(column)} holds text, but was numeric in fit.")
            table.numbers[:, column] = cells
        X = table.numbers
        recoded = [
            column
            for column, values in self.categories.items()
            if column in table.texts or values != list(range(len(values)))
        ]
        if not recoded:
            return X
        if sparse.issparse(X):
            raise ValueError(
                f"Categorical column {table.name(recoded[0])} of a sparse matrix must hold the "
                "codes 0, 1, 2 and so on."
            )
        X = X.astype(np.result_type(X.dtype, np.float32))
        for column in recoded:
            codes = {value: code for code, value in enumerate(self.categories[column])}
            cells = table.texts.get(column, table.numbers[:, column]).tolist()
            X[:, column] = [codes.get(cell, np.nan) for cell in cells]
        return X

    def base_bias(self, mean: Array, n_rows: int) -> Array:
        bias = np.empty(self.n_visible)
        for kind, members in self.members.items():
            units = np.repeat(members, self.sizes)
            bias[units] = unit_type(kind).base_bias(mean[units], n_rows)
        return bias

    def check_range(self, table: Table, extremes: Extremes) -> None:
        for column in np.flatnonzero(
            self.strict & ((extremes.low < 0) | (extremes.high > 1))
        ).tolist():
            raise ValueError(
                f"Column {table.name(column)} has values from {extremes.low[column]:g} to "
                f"{extremes.high[column]:g}, but Bernoulli units take [0, 1]. Rescale it, or use "
                "visible='auto'."
            )

    def decode(self, units: Array) -> Array:
        """Cells in the user's units, within the training range; categories as codes."""
        cells = (units[:, self.starts] if self.categories else units).astype(float)
        if self.warped:
            bent = self.gain != 0
            straight = (cells[:, bent] - self.shift[bent]) / self.gain[bent]
            cells[:, bent] = np.sinh(np.clip(straight, -50, 50))
        if self.rescaled:
            cells *= self.span
            cells += self.offset
        real = self.kinds == "gaussian"
        cells[:, real] = np.clip(cells[:, real], self.low[real], self.high[real])
        for column, values in self.categories.items():
            first = self.starts[column]
            cells[:, column] = units[:, first : first + len(values)].argmax(axis=1)
        return cells

    def log_jacobian(self, X: Matrix) -> Array:
        """What turns a density of the units into a density of the user's cells."""
        total = np.full(X.shape[0], -np.log(self.span[self.kinds == "gaussian"]).sum())
        for column in np.flatnonzero(self.gain).tolist():
            scaled = (dense_column(X, column) - self.offset[column]) / self.span[column]
            total += np.log(self.gain[column] / np.hypot(1, scaled))
        return total

    def unit_names(self, column_names: list[str]) -> list[str]:
        return [
            f"{name}={value}" if column in self.categories else name
            for column, name in enumerate(column_names)
            for value in self.categories.get(column, [None])
        ]
