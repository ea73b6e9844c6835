"""What a model file holds. Arrays have their mathematical shapes, not the native layout."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import fastrbm
from fastrbm._config import __version__
from fastrbm._container import ModelFileError, read_container, write_container
from fastrbm._encoding import Encoding
from fastrbm._epochs import Progress
from fastrbm._native.network import Network
from fastrbm._plain import from_plain, to_plain
from fastrbm._starts import Starts
from fastrbm._targets import Classes, Reals
from fastrbm._training import State
from fastrbm._typing import Array

ESTIMATORS = ("RBM", "SRBM", "SRBMClassifier", "SRBMRegressor", "ClassRBM", "SLRBM", "GraphRBM")
TARGETS: dict[str, type] = {"classes": Classes, "reals": Reals}
SECTIONS = (
    *("weights", "visible_bias", "hidden_bias", "log_variance"),
    *("theta", "beta", "outcome_log_variance", "base_bias", "visible_mean", "hidden_mean"),
)
MOST_FILL_STEPS = 1000


def _fields(record: Any) -> Any:
    return record and {field.name: getattr(record, field.name) for field in fields(record)}


def _sections(network: Network | None) -> dict[str, Array] | None:
    if network is None:
        return None
    network = network.copy() if network.packed else network
    return {name: network[name] for name in SECTIONS}


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not fit the model")


def _require_floats(array: Array | None, shape: tuple[int, ...], what: str) -> None:
    if array is not None:
        _require(
            array.shape == shape and array.dtype.kind == "f" and np.isfinite(array).all(), what
        )


def _network(sections: dict[str, Array] | None, shape: tuple[int, int, int]) -> Any:
    if sections is None:
        return None
    # Every size is that of an array in the file, so the memory taken is in proportion.
    _require(min(shape[:2]) > 0 and sections["weights"].shape == shape[:2], "weights")
    _require(sections["theta"].shape == (shape[2], shape[1]), "theta")
    network = Network(*shape)
    for name in SECTIONS:
        _require_floats(sections[name], network[name].shape, name)
        network[name][:] = sections[name]
    return network


def _describe(estimator: Any, progress: Progress | None) -> dict[str, Any]:
    network, state, target = estimator._network, estimator._state, estimator._target
    moments = []
    for values in state.moments:
        packed = Network(network.n_visible, network.n_hidden, network.n_outputs, True)
        packed.values[: len(values)] = values
        moments.append(_sections(packed))
    return {
        "parameters": estimator.get_params(),
        "network": _sections(network),
        "encoding": _fields(estimator._encoding),
        "target": {kind: _fields(target) for kind in TARGETS if type(target) is TARGETS[kind]},
        "columns": estimator._columns,
        "feature_names": getattr(estimator, "feature_names_in_", None),
        "n_fill_steps": estimator._n_fill_steps,
        "starts": _fields(estimator._starts),
        "history": estimator.history_,
        "state": _fields(state) | {"moments": moments, "centres": _sections(state.centres)},
        "progress": progress
        and _fields(progress)
        | {"initial": _sections(progress.initial), "best": _sections(progress.best)},
    }


def write(path: str | PathLike[str], estimator: Any, progress: Progress | None = None) -> None:
    name = next(kind.__name__ for kind in type(estimator).__mro__ if kind.__name__ in ESTIMATORS)
    arrays: list[Array] = []
    model = {key: to_plain(value, arrays) for key, value in _describe(estimator, progress).items()}
    write_container(Path(path), {"estimator": name, "written_by": __version__, **model}, arrays)


def _encoding(described: dict[str, Any]) -> Encoding:
    n_columns = len(described["kinds"])
    for name in "offset", "span", "gain", "shift", "low", "high":
        _require_floats(described[name], (n_columns,), name)
    categorical = np.flatnonzero(described["kinds"] == "categorical").tolist()
    _require(sorted(described["categories"]) == categorical, "categories")
    _require(all(described["categories"].values()) and (described["span"] > 0).all(), "encoding")
    _require(described["strict"].shape == (n_columns,), "encoding")
    return Encoding(**described)


def _state(described: dict[str, Any], shape: tuple[int, int, int], n_classes: int) -> State:
    moments = [_network(sections, shape).copy(packed=True) for sections in described["moments"]]
    state = State(**described)
    state.moments = [packed.values[: packed.n_trained] for packed in moments]
    state.centres = _network(described["centres"], (1, shape[1], n_classes))
    for name in "chains", "row_means":
        array = described[name]
        _require_floats(array, (0 if array is None else len(array), shape[1]), name)
    _require(0 <= state.seed < 2**63 and 0 <= state.step < 2**62, "the random counter")
    return state


def _rebuild(name: str, model: dict[str, Any]) -> tuple[Any, Progress | None]:
    _require(name in ESTIMATORS, f"the estimator {name!r}")
    estimator = getattr(fastrbm, name)(**model["parameters"])
    estimator._validate_params()
    encoding = estimator._encoding = _encoding(model["encoding"])
    target = next((TARGETS[kind](**parts) for kind, parts in model["target"].items()), None)
    _require(isinstance(target, estimator._target_types), "the target")
    n_outputs = 0 if target is None else target.n_outputs
    _require(target is None or n_outputs > 0, "the target")
    if isinstance(target, Reals):
        for array in target.mean, target.deviation, target.held_out_variance:
            _require_floats(array, (n_outputs,), "the target")
    n_hidden = len(model["network"]["hidden_bias"])
    shape = encoding.n_visible, n_hidden, n_outputs * estimator._predicts

    estimator._target, estimator._network = target, _network(model["network"], shape)
    estimator._state = _state(model["state"], shape, n_outputs)
    estimator._starts = starts = model["starts"] and Starts(**model["starts"])
    if starts:
        n_groups, n_targets = (
            len(starts.counts),
            min(shape[2], 1 if isinstance(target, Classes) else shape[2]),
        )
        _require_floats(starts.hidden, (n_groups, n_hidden), "starts")
        _require_floats(starts.targets, (n_groups, n_targets), "starts")
        _require_floats(starts.counts, (n_groups,), "starts")
    estimator._n_fill_steps = model["n_fill_steps"]
    _require(model["n_fill_steps"] in range(MOST_FILL_STEPS), "n_fill_steps")
    estimator._columns, estimator.n_features_in_ = model["columns"], len(encoding.kinds)
    for names in model["columns"], model["feature_names"]:
        _require(names is None or len(names) == len(encoding.kinds), "the list of columns")
    if model["feature_names"] is not None:
        estimator.feature_names_in_ = model["feature_names"]
    estimator.history_, estimator.n_iter_ = model["history"], len(model["history"])

    progress = model["progress"] and Progress(**model["progress"])
    if progress:
        progress.initial = _network(model["progress"]["initial"], shape)
        progress.best = _network(model["progress"]["best"], shape)
    return estimator, progress


def read(path: str | PathLike[str]) -> tuple[Any, Progress | None]:
    try:
        header, arrays = read_container(Path(path))
        del header["arrays"]
        return _rebuild(
            header["estimator"], {key: from_plain(header[key], arrays) for key in header}
        )
    except ModelFileError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ModelFileError(f"{path} is damaged: {error}.") from error


def load(path: str | PathLike[str]) -> Any:
    """Read the estimator that `save`, or a checkpoint, wrote. No code in the file is run."""
    return read(path)[0]
