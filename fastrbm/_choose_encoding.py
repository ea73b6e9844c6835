"""`visible="auto"`: a unit type and a scale for each column, from its values alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._encoding import Encoding, unit_type
from fastrbm._table import Extremes, Table, dense_column, spread_rows
from fastrbm._typing import Array, Matrix

MOST_CATEGORIES = 1000
SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 2**20
LARGEST = 1e150  # and cells nearer zero than its inverse count as zero
WIDE, RARE = 100, 0.1  # as many columns, with so few non-zeros, are like a bag of words
HEAVY_KURTOSIS = 10
# With fewer rows, a column's two values may just be the only ones seen so far.
FEW_ROWS = 30


def choose_encoding(table: Table, extremes: Extremes, visible: Any, supervised: bool) -> Encoding:
    X = table.numbers
    n_columns = X.shape[1]
    kinds = _requested_kinds(visible, table)
    strict, real = kinds == "bernoulli", kinds == "gaussian"
    categories = {
        int(column): _categories(table, column, declared=kinds[column] == "categorical")
        for column in sorted({*table.texts, *np.flatnonzero(kinds == "categorical")})
    }
    kinds[list(categories)] = "categorical"
    low, high = _flushed(np.nan_to_num([extremes.low, extremes.high]))
    for column in np.flatnonzero(np.maximum(-low, high) > LARGEST).tolist():
        raise ValueError(f"Column {table.name(column)} has values beyond {LARGEST:g}. Rescale it.")
    offset, span, gain, shift = np.zeros((4, n_columns))
    span += 1

    # The sample's size depends on the shape alone, so dense and sparse input agree.
    sample = spread_rows(X, min(SAMPLE_ROWS, max(1000, SAMPLE_CELLS // n_columns)))
    graded = False
    free = kinds == "auto"
    if free.any():
        cells = sample if free.all() else sample[:, free]
        common = _common_span(cells, low[free], high[free], supervised)
        if common is not None:
            kinds[free], (span[free], graded) = "bernoulli", common
        elif _is_wide_and_rare(cells):
            # Centring would fill in the zeros, and rare columns have no spread of their own.
            kinds[free], span[free] = "gaussian", np.abs(_nonzeros(cells)).mean()
    elif strict.all():
        graded = bool((_nonzeros(sample[:200]) != 1).any())

    for column, values in _observed_columns(sample, np.flatnonzero((kinds == "auto") | real)):
        ends = low[column], high[column]
        two_valued = ends[0] < ends[1] and np.isin(values, ends).all()
        familiar = ends in ((0, 1), (-1, 1))
        if kinds[column] == "auto" and two_valued and (familiar or len(values) >= FEW_ROWS):
            kinds[column], offset[column], span[column] = "bernoulli", ends[0], ends[1] - ends[0]
        else:
            kinds[column] = "gaussian"
            offset[column], span[column], gain[column], shift[column] = _standardise(values, *ends)
    return Encoding(
        kinds.astype(str), offset, span, gain, shift, low, high, strict, categories, graded
    )


def _requested_kinds(visible: Any, table: Table) -> Array:
    n_columns = table.numbers.shape[1]
    kinds = np.array([visible] * n_columns if isinstance(visible, str) else visible, dtype=object)
    if kinds.shape != (n_columns,):
        raise ValueError(f"visible has {kinds.size} entries, but X has {n_columns} columns.")
    for kind in set(kinds) - {"auto"}:
        unit_type(kind)
    for column in table.texts:
        if kinds[column] not in ("auto", "categorical"):
            raise ValueError(
                f"Column {table.name(column)} holds categories, so it cannot be {kinds[column]!r}."
            )
    return kinds


def _categories(table: Table, column: int, declared: bool) -> list[Any]:
    if column in table.texts:
        values = set(table.texts[column].tolist()) - {None}
    else:
        cells = np.unique(dense_column(table.numbers, column))
        values = set(cells[~np.isnan(cells)].tolist())
    name = table.name(column)
    if len(values) > MOST_CATEGORIES:
        raise ValueError(
            f"Column {name} has {len(values):,} categories; the limit is {MOST_CATEGORIES:,}. "
            "Drop it if it is an identifier, convert it if it holds numbers, or group its values."
        )
    if not declared and len(values) > FEW_ROWS and np.mean([*map(_is_number, values)]) > 0.9:
        raise ValueError(
            f"Column {name} holds many numbers as text or as categories. Convert it to a numeric "
            "dtype, or declare it 'categorical' in `visible`."
        )
    values = {value.item() if isinstance(value, np.generic) else value for value in values}
    # A column with no cells still needs one unit.
    return sorted(values, key=lambda value: (isinstance(value, str), value)) or [None]


def _is_number(value: Any) -> bool:
    try:
        return isinstance(value, str | float) and np.isfinite(float(value))
    except ValueError:
        return False


def _flushed(values: Array) -> Array:
    return np.where(np.abs(values) < 1 / LARGEST, 0, values)


def _nonzeros(cells: Matrix) -> Array:
    values = cells.data if sparse.issparse(cells) else cells
    values = values[values != 0].astype(float)
    return values[np.abs(values) >= 1 / LARGEST]  # which NaN is not


def _is_wide_and_rare(cells: Matrix) -> bool:
    return cells.shape[1] >= WIDE and 0 < _nonzeros(cells).size < RARE * np.prod(cells.shape)


def _common_span(
    cells: Matrix, low: Array, high: Array, supervised: bool
) -> tuple[float, bool] | None:
    """One scale that makes all the columns Bernoulli, and whether they are intensities."""
    if low.min() < 0:
        return None
    top, values = float(high.max()), _nonzeros(cells)
    if top == 0 or ((values == top).all() and np.isin(high, (0, top)).all()):
        return top or 1.0, False
    typical = float(np.median(values[:: max(1, values.size // 50_000)])) if values.size else top
    if _is_wide_and_rare(cells) and typical < top / 4:
        # Counts or TF-IDF: a typical occurrence switches the unit on.
        return typical, False

    n_missing = np.isnan(cells.data if sparse.issparse(cells) else cells).sum()
    at_ends = 1 - (values < top).sum() / (np.prod(cells.shape) - n_missing)
    if top <= 1 and not supervised:
        return 1.0, True
    # Pixels: many are blank, and many columns come near the one maximum.
    share_a_range = np.mean(high[high > 0] > top / 2) > 0.5 and len(high) >= 16
    if share_a_range and at_ends > 0.25 and typical >= top / 4:
        return (1.0 if top <= 1 else top), True
    return None


def _observed_columns(sample: Matrix, columns: Array) -> Iterator[tuple[int, Array]]:
    if len(columns):
        sample = sample.tocsc() if sparse.issparse(sample) else np.asfortranarray(sample)
    for column in columns:
        values = _flushed(dense_column(sample, column).astype(float))
        yield column, values[~np.isnan(values)]


def _standardise(values: Array, low: float, high: float) -> tuple[float, float, float, float]:
    """Offset, span, gain and shift that give mean 0 and variance 1, and tame heavy tails."""
    if low == high or not values.size:
        return low, abs(high) or 1.0, 0, 0
    # Work in units of the range, where no power overflows. The extremes may
    # lie outside the sample.
    size = high / 2 - low / 2
    values = np.append(values, [end for end in (low, high) if end not in values]) / size
    deviations = values - values.mean()
    squares = np.square(deviations)
    variance = squares.mean()
    if np.square(squares).mean() <= HEAVY_KURTOSIS * variance**2:
        return values.mean() * size, np.sqrt(variance) * size, 0, 0
    median, least = np.median(values), values.min()
    distances = np.abs(values - median)
    bends = [(median, 2 * np.median(distances[distances > 0]))]
    # About the least value, asinh acts like a logarithm. That suits incomes or sizes, but
    # would squash the rest of a column that is often at its least.
    if (low_decile := np.quantile(values, 0.1)) > least:
        bends.append((least, low_decile - least))
    by_skew = {}
    for centre, width in bends:
        width = max(width, 1e-12)
        bent = np.arcsinh((values - centre) / width)
        gain, shift = 1 / bent.std(), -bent.mean() / bent.std()
        by_skew[abs(np.mean((gain * bent + shift) ** 3))] = centre * size, width * size, gain, shift
    return by_skew[min(by_skew)]
