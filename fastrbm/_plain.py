"""Python values as JSON and back. A value that JSON lacks is an object with one key, its kind."""

import datetime
import math
from typing import Any

import numpy as np

from fastrbm._typing import Array


def to_plain(value: Any, arrays: list[Array]) -> Any:
    """Numeric arrays are appended to `arrays`, and stand as their place in it."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [to_plain(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": to_plain(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": to_plain([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OUS":
        kind = "objects" if value.dtype == object else "strings"
        return {kind: to_plain(value.tolist(), arrays)}
    if hasattr(value, "to_list"):  # a pandas Series or Index
        return to_plain(value.to_list(), arrays)
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, datetime.date):
        kind = "datetime" if isinstance(value, datetime.datetime) else "date"
        return {kind: value.isoformat()}
    if isinstance(value, np.random.RandomState):
        return {"random_state": to_plain(value.get_state(legacy=True), arrays)}
    if type(value).__name__ == "Interval":  # what pandas.cut makes
        return {"interval": to_plain([value.left, value.right, value.closed], arrays)}
    raise TypeError(
        f"A model file cannot hold the {type(value).__name__} {value!r}. Use strings or numbers "
        "for labels, column names and categories."
    )


def from_plain(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, list):
        return [from_plain(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = from_plain(content, arrays)
    match kind:
        case "float":
            return float(content)
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "array":
            return arrays[content]
        case "objects":
            return np.fromiter(content, object)
        case "strings":
            if len(content) * max(map(len, content), default=0) > 2**28:
                raise ValueError("an array of strings is too large")
            return np.array(content)
        case "bytes":
            return bytes.fromhex(content)
        case "date":
            return datetime.date.fromisoformat(content)
        case "datetime":
            return datetime.datetime.fromisoformat(content)
        case "random_state":
            generator = np.random.RandomState()
            if not 0 <= content[2] <= len(content[1]):
                raise ValueError("the random state is impossible")
            generator.set_state(content)
            return generator
        case "interval":
            import pandas as pd

            return pd.Interval(*content)
    raise ValueError(f"unknown kind of value {kind!r}")
