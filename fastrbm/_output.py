"""Decoded cells, put back into the kind of container that the user gave."""

from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._encoding import Encoding
from fastrbm._table import Table
from fastrbm._typing import Array, Data


def describe_frame(frame: Any) -> list[dict[str, Any]] | None:
    """Names and dtypes as plain data, so that a model file can hold them."""
    if frame is None:
        return None
    return [
        {"name": name, "dtype": str(dtype)}
        | (
            {"categories": dtype.categories.tolist(), "ordered": bool(dtype.ordered)}
            if dtype == "category"
            else {}
        )
        for name, dtype in frame.dtypes.items()
    ]


def _column_values(encoding: Encoding, column: int, cells: Array) -> Array:
    if column not in encoding.categories:
        return cells
    values = np.empty(encoding.levels[column], dtype=object)
    values[:] = encoding.categories[column]
    return values[cells.astype(int)]


def _as_dtype(values: Array, dtype: Any) -> Any:
    import pandas as pd

    if values.dtype != object and dtype.kind in "biu":
        values = np.round(values)
    return pd.Series(values, dtype=values.dtype).astype(dtype)


def _holds_numbers(encoding: Encoding, *columns: int) -> bool:
    return all(
        isinstance(value, int | float)
        for column in columns
        for value in encoding.categories.get(column, [])
    )


def _as_array(encoding: Encoding, cells: Array) -> Array:
    out = cells if _holds_numbers(encoding, *encoding.categories) else cells.astype(object)
    for column in encoding.categories:
        out[:, column] = _column_values(encoding, column, cells[:, column])
    return out


def new_rows(encoding: Encoding, cells: Array, columns: list[dict[str, Any]] | None) -> Data:
    if columns is None:
        return _as_array(encoding, cells)
    import pandas as pd

    series = {}
    for position, column in enumerate(columns):
        if "categories" in column:
            dtype = pd.CategoricalDtype(column["categories"], column["ordered"])
        else:
            dtype = pd.api.types.pandas_dtype(column["dtype"])
        series[position] = _as_dtype(_column_values(encoding, position, cells[:, position]), dtype)
    return pd.DataFrame(series).set_axis([column["name"] for column in columns], axis=1)


def find_gaps(table: Table) -> tuple[Array, Array]:
    """The rows and columns of the missing cells, in row order."""
    X = table.numbers
    if sparse.issparse(X):
        stored = np.flatnonzero(np.isnan(X.data))
        return np.searchsorted(X.indptr, stored, side="right") - 1, X.indices[stored]
    missing = np.isnan(X)
    for column, cells in table.texts.items():
        missing[:, column] = [cell is None for cell in cells]
    rows, columns = np.nonzero(missing)
    return rows, columns


def with_gaps_filled(
    X: Data, table: Table, encoding: Encoding, gaps: tuple[Array, Array], cells: Array
) -> Data:
    """A copy of X with `cells` in its `gaps`."""
    rows, columns = gaps
    if table.frame is not None and not sparse.issparse(table.numbers):
        out = table.frame.copy()
        for column in np.unique(columns):
            here = columns == column
            values = _column_values(encoding, column, cells[here])
            series = out.iloc[:, column].copy()
            if series.dtype == "category":
                unknown = set(values) - set(series.cat.categories) - {None}
                series = series.cat.add_categories(sorted(unknown))
            elif series.dtype.kind == "f" and not _holds_numbers(encoding, column):
                series = series.astype(object)  # pandas reads an empty text column as floats
            series.iloc[rows[here]] = _as_dtype(values, series.dtype).array
            out.isetitem(column, series)
        return out

    cells = cells.astype(object) if encoding.categories else cells
    for column in encoding.categories:
        cells[columns == column] = _column_values(encoding, column, cells[columns == column])
    if sparse.issparse(table.numbers):
        out = table.numbers.copy()
        out.data[np.isnan(out.data)] = cells
        if table.frame is not None:
            return type(X).sparse.from_spmatrix(out, X.index, X.columns)
        return type(X)(out)
    numeric = not table.texts and _holds_numbers(encoding, *encoding.categories)
    out = np.array(table.numbers) if numeric else np.array(X, dtype=object)
    out[rows, columns] = cells
    return out
