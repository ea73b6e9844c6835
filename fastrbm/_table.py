"""The user's data, checked: a numeric matrix, plus any columns that hold categories."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from fastrbm._typing import Array, Data, Matrix

# What the native reader takes as it is. Anything else becomes the first.
NATIVE_DTYPES = [np.dtype(code) for code in "df?bBhHiIlLqQ"]
MOST_COLUMNS = 2**30
CELLS_AT_A_TIME = 2**17


@dataclass
class Table:
    numbers: Matrix  # NaN in the columns of `texts`
    texts: dict[int, Array] = field(default_factory=dict)  # objects, None where missing
    frame: Any = None  # the DataFrame that it came from

    def name(self, column: int) -> str:
        return repr(self.frame.columns[column]) if self.frame is not None else str(column)


def read_table(X: Data) -> Table:
    if hasattr(X, "__dask_graph__"):
        raise TypeError(
            "X is a Dask collection. Use the functions in fastrbm.dask, or X.compute()."
        )
    if hasattr(X, "iloc") and X.ndim == 2:
        return _read_frame(X)
    if not sparse.issparse(X):
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
        elif not isinstance(X, np.ndarray):
            array = np.asarray(X)
            # NumPy turns every cell of a mixed list into text.
            X = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
        if X.dtype.kind in "OUST":
            cells = check_array(X.astype(object), dtype=None, ensure_all_finite=False)
            return _read_columns(list(cells.T), None)
        if X.dtype.kind in "mM":
            raise ValueError("X holds dates or durations. Convert them to numbers.")
    return Table(checked_matrix(X))


def checked_matrix(X: Data) -> Matrix:
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in NATIVE_DTYPES
        and 0 < X.shape[1] <= MOST_COLUMNS
        and len(X)
    ):
        return X  # scikit-learn's check costs more than predicting a row
    if sparse.issparse(X) and X.format in ("csr", "csc", "bsr"):
        # A new object, because the check may recast the index arrays.
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
        if np.any(X.indptr[1:] < X.indptr[:-1]):
            raise ValueError("The sparse matrix's indptr must be a non-decreasing sequence.")
    elif sparse.issparse(X) and X.format == "coo":
        X = type(X)((X.data, X.coords), shape=X.shape)
    X = check_array(
        X, accept_sparse="csr", dtype=NATIVE_DTYPES, ensure_all_finite=False, input_name="X"
    )
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns; the limit is {MOST_COLUMNS:,}.")
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.indices, X.indptr = np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def _read_frame(frame: Any) -> Table:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        dtype = np.result_type(*set(frame.dtypes)) if frame.shape[1] else float
        return Table(checked_matrix(frame.to_numpy(dtype)), frame=frame)
    if hasattr(frame, "sparse") and all(dtype.fill_value == 0 for dtype in frame.dtypes):
        return Table(checked_matrix(frame.sparse.to_coo()), frame=frame)
    columns, categorical = [], set()
    for position, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "mMc":
            raise ValueError(f"Column {name!r} has dtype {column.dtype}. Convert it to numbers.")
        if column.dtype == "category":
            categorical.add(position)
        if column.dtype.kind in "biuf":
            columns.append(column.to_numpy(float, na_value=np.nan))
        else:
            columns.append(np.where(column.isna(), None, column.to_numpy(object)))
    return _read_columns(columns, frame, categorical)


def is_missing(cell: Any) -> bool:
    # pandas' NA cannot be compared, and pandas is not a dependency.
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def _read_columns(columns: list[Array], frame: Any, categorical: set[int] | None = None) -> Table:
    table = Table(np.full((len(columns[0]), len(columns)), np.nan), frame=frame)
    for position, cells in enumerate(columns):
        if cells.dtype == object:
            types = set(map(type, cells))
            if not types <= {str, type(None)}:
                cells = cells.copy()
                cells[[is_missing(cell) for cell in cells]] = None
                types = set(map(type, cells))
            types.discard(type(None))
            if position in (categorical or ()) or any(issubclass(t, str | bytes) for t in types):
                table.texts[position] = cells
                continue
            if not all(issubclass(t, Real | np.bool_) or hasattr(t, "__float__") for t in types):
                raise TypeError(
                    f"In column {table.name(position)}, each argument must be a string or a "
                    f"number; found {', '.join(sorted(t.__name__ for t in types))}."
                )
        table.numbers[:, position] = cells
    table.numbers = checked_matrix(table.numbers)
    return table


@dataclass
class Extremes:
    """Per column; NaN where every cell is missing."""

    low: Array
    high: Array
    has_gaps: bool


def find_extremes(table: Table) -> Extremes:
    """One pass over all the rows, which also refuses infinite cells."""
    X = table.numbers
    low, high, has_gaps = np.full(X.shape[1], np.nan), np.full(X.shape[1], np.nan), False
    if sparse.issparse(X):
        n_stored = np.zeros(X.shape[1], np.int64)
        for first in range(0, len(X.data), CELLS_AT_A_TIME):
            some = slice(first, first + CELLS_AT_A_TIME)
            columns, cells = X.indices[some].astype(np.intp), X.data[some].astype(float)
            np.add.at(n_stored, columns, 1)
            np.fmin.at(low, columns, cells)
            np.fmax.at(high, columns, cells)
            has_gaps |= bool(np.isnan(cells).any())
        implicit = np.where(n_stored < X.shape[0], 0.0, np.nan)
        low, high = np.fmin(low, implicit), np.fmax(high, implicit)
    else:
        n_rows = max(16, CELLS_AT_A_TIME // X.shape[1])
        for first in range(0, len(X), n_rows):
            rows = X[first : first + n_rows]
            least, most = rows.min(axis=0), rows.max(axis=0)
            if np.isnan(least).any():
                has_gaps, least, most = True, np.fmin.reduce(rows), np.fmax.reduce(rows)
            low, high = np.fmin(low, least), np.fmax(high, most)
    for column in np.flatnonzero(np.isinf(low) | np.isinf(high)).tolist():
        raise ValueError(f"Column {table.name(column)} of X contains infinity.")
    return Extremes(low, high, has_gaps)


def spread_rows(X: Matrix, n_rows: int) -> Matrix:
    """At most `n_rows` rows from all over X, in no rhythm that the rows could share."""
    if X.shape[0] <= n_rows:
        return X
    return X[np.sort(np.random.default_rng(0).choice(X.shape[0], n_rows, replace=False))]


def dense_column(X: Matrix, column: int) -> Array:
    return X[:, [column]].toarray()[:, 0] if sparse.issparse(X) else X[:, column]
