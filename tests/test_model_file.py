import copy
import pickle
import struct
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, same_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastrbm
from fastrbm import RBM, SRBM, ModelFileError
from fastrbm._container import read_container, write_container

FORMAT_1 = Path(__file__).parent / "format_1"
FRAME = pd.DataFrame(
    {
        "flag": [True, False] * 6,
        "size": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, np.nan, 5000],
        "colour": pd.Categorical(["red", "grün", "=blue"] * 4),
    }
)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_files_of_format_1_open_whole(estimator):
    model = fastrbm.load(FORMAT_1 / f"{estimator.__name__}.rbm")
    with np.load(FORMAT_1 / "expected.npz") as expected:
        assert type(model) is estimator
        assert_allclose(
            model.transform(FRAME), expected[f"{estimator.__name__}.transform"], atol=1e-5
        )
        if hasattr(model, "classes_"):
            assert_array_equal(model.predict(FRAME), expected[f"{estimator.__name__}.predict"])
        elif hasattr(model, "predict"):
            assert_allclose(
                model.predict(FRAME), expected[f"{estimator.__name__}.predict"], atol=1e-3
            )
    pd.testing.assert_series_equal(model.sample(2, n_steps=2).dtypes, FRAME.dtypes)
    y = model.predict(FRAME) if hasattr(model, "predict") else ["no", "yes"] * 6
    assert model.partial_fit(FRAME, y).n_iter_ == 22


@pytest.mark.parametrize(
    "y",
    [
        ["a", "é\n"],
        np.array(["a", "b"], object),
        [True, False],
        np.array([7, 3], np.uint8),
        [0.5, 1e9],
    ],
)
def test_round_trip(y, tmp_path):
    y = np.tile(y, 6)
    model = SRBM(
        n_iter=2, visible=("auto", "gaussian", "auto"), random_state=np.random.RandomState(0)
    )
    model.fit(FRAME, y).save(tmp_path / "model")
    joblib.dump(model, tmp_path / "dump")
    for other in fastrbm.load(tmp_path / "model"), joblib.load(tmp_path / "dump", mmap_mode="r"):
        assert same_model(other, model)
        assert (repr(other)[:25], other.visible, other.history_) == (
            repr(model)[:25],
            model.visible,
            model.history_,
        )
        assert_array_equal(other.predict(FRAME), model.predict(FRAME), strict=True)
        assert_array_equal(other.feature_names_in_, model.feature_names_in_, strict=True)
        assert same_model(other.partial_fit(FRAME, y), copy.deepcopy(model).partial_fit(FRAME, y))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a fastrbm"),
        (lambda data: b"\x80\x04" + data, "not a fastrbm"),
        (lambda data: data[:10], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\0", "oversized"),
        (lambda data: data[:8] + struct.pack("<I", 2) + data[12:], "Upgrade"),
        (lambda data: data[:16] + struct.pack("<Q", 2**60) + data[24:], "truncated"),
        (lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:], "altered"),
    ],
)
def test_damage_is_named(damage, message, tmp_path):
    (tmp_path / "bad").write_bytes(damage((FORMAT_1 / "SRBM.rbm").read_bytes()))
    with pytest.raises(ModelFileError, match=message):
        fastrbm.load(tmp_path / "bad")


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_no_changed_byte_goes_unseen(tmp_path, position, change):
    data = bytearray((FORMAT_1 / "SRBM.rbm").read_bytes())
    data[position % len(data)] ^= change
    (tmp_path / "bad").write_bytes(data)
    with pytest.raises(ModelFileError):
        fastrbm.load(tmp_path / "bad")


def test_arrays_that_do_not_fit_are_refused_despite_a_right_checksum(tmp_path):
    header, arrays = read_container(FORMAT_1 / "SRBMRegressor.rbm")
    for position, array in enumerate(arrays):
        changed = [
            *arrays[:position],
            np.concatenate([array, array], axis=-1),
            *arrays[position + 1 :],
        ]
        write_container(tmp_path / "bad", header, changed)
        with pytest.raises(ModelFileError, match="damaged"):
            fastrbm.load(tmp_path / "bad")
    write_container(tmp_path / "bad", header | {"estimator": "load"}, arrays)
    with pytest.raises(ModelFileError, match="estimator"):
        fastrbm.load(tmp_path / "bad")


def test_unpickling_from_unaligned_buffers():
    model, buffers = SRBM(n_iter=1).fit(FRAME, [0, 1] * 6), []
    stream = pickle.dumps(model, 5, buffer_callback=buffers.append)
    other = pickle.loads(stream, buffers=[memoryview(b"x" + part.raw())[1:] for part in buffers])
    assert_array_equal(other.predict_proba(FRAME), model.predict_proba(FRAME))


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    model = RBM(2).fit(np.eye(3))
    model.save(tmp_path / "model")

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        RBM(5).fit(np.eye(3)).save(tmp_path / "model")
    assert same_model(fastrbm.load(tmp_path / "model"), model)
    assert len(list(tmp_path.iterdir())) == 1
