import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import data_for
from numpy.testing import assert_allclose, assert_array_equal

import fastrbm.dask
from fastrbm import RBM, SLRBM, SRBM, SRBMRegressor

QUICK = {
    "n_components": 64,
    "batch_size": 340,
    "n_iter": 20,
    "learning_rate": 0.03,
    "random_state": 0,
}


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def sorted_partitions(digits):
    order = np.argsort(digits[2])
    return da.from_array(digits[0][order], (135, 32)), da.from_array(digits[2][order], 200)


@pytest.mark.parametrize("centering", [False, True])
def test_a_split_step_equals_a_whole_one(centering):
    X, y = data_for(SRBMRegressor, "mixed")
    options = {"batch_size": 60, "shuffle": False, "generative_fraction": 1, "centering": centering}
    networks = []
    for split in False, True:
        model = SRBMRegressor(n_components=70, n_iter=0, random_state=0, **options).fit(X, y)
        rows = model._read_rows(X, y, None, fresh=False)
        session = model._session(rows, model._settings(60, True, streaming=False), model._network)
        if split:
            gradient = session.gradient()[0].copy()
            model._state.step = 0
            session.apply(gradient, 0.1)
        else:
            session.run_epoch(np.arange(60), 0.1, 0.1)
        networks.append(session.model.network.values)
    assert_array_equal(*networks)


def test_class_sorted_partitions(client, digits):
    X, y = sorted_partitions(digits)
    model = fastrbm.dask.fit(SRBM(**QUICK), X, y)
    assert model.score(digits[1], digits[3]) > 0.92
    for name in "predict", "predict_proba", "transform":
        lazy, expected = getattr(fastrbm.dask, name)(model, X), getattr(model, name)(X.compute())
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(lazy.compute(), expected)


def test_a_frame_whose_rare_values_are_outside_the_sample(client, monkeypatch):
    monkeypatch.setattr(fastrbm.dask, "SAMPLE_ROWS", 20)
    frame = pd.DataFrame(
        {"kind": ["a"] * 500 + ["b"] * 499 + ["rare"], "x": np.linspace(0, 9, 1000)}
    )
    frame["y"] = frame["kind"].str.upper()
    parts = dd.from_pandas(frame, 4)
    model = fastrbm.dask.fit(SRBM(**QUICK | {"n_iter": 10}), parts[["kind", "x"]], parts["y"])
    assert model.categories_ == {0: ["a", "b", "rare"]}
    assert model.classes_.tolist() == ["A", "B", "RARE"]
    assert_allclose([model._encoding.low[1], model._encoding.high[1]], [0, 9])
    assert (fastrbm.dask.predict(model, parts[["kind", "x"]]).compute() == frame["y"]).mean() > 0.99


def test_an_unsupervised_model(client, digits):
    model = fastrbm.dask.fit(RBM(**QUICK | {"optimizer": "adam"}), sorted_partitions(digits)[0])
    untrained = RBM(n_iter=0).fit(digits[0])
    assert model.score_samples(digits[1]).mean() > untrained.score_samples(digits[1]).mean() + 2


def test_a_worker_killed_mid_fit(client, digits, monkeypatch):
    client.wait_for_workers(2)
    victims, gather = client.run(os.getpid), client.gather
    calls = iter(range(10**6))

    def gather_during_a_kill(*arguments, **options):
        if next(calls) == 30:
            os.kill(min(victims.values()), signal.SIGKILL)
        return gather(*arguments, **options)

    monkeypatch.setattr(client, "gather", gather_during_a_kill)
    model = fastrbm.dask.fit(SRBM(**QUICK), *sorted_partitions(digits), client=client)
    assert client.run(os.getpid) != victims
    assert model.score(digits[1], digits[3]) > 0.92


def test_refusals(client):
    X = da.ones((10, 2))
    with pytest.raises(TypeError, match=r"fastrbm\.dask"):
        RBM().fit(X)
    with pytest.raises(TypeError, match="graph"):
        fastrbm.dask.fit(SLRBM(), X, X[:, 0])
