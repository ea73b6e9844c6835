"""Sharing a process with threads, workers and other libraries."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from helpers import run_python, same_model
from threadpoolctl import threadpool_info

from fastrbm import SRBM
from fastrbm._native.team import has_openmp
from fastrbm._resources import max_threads


@pytest.mark.usefixtures("many_threads")
def test_concurrent_fits_and_predictions_leave_the_process_as_it_was(digits):
    X, y = digits[0], digits[2]

    def fit(_=None):
        model = SRBM(n_iter=2, random_state=0, n_jobs=2).fit(X, y)
        assert np.float32(1e-38) / np.float32(100) > 0  # denormals still work on this thread
        return model

    before, model = threadpool_info(), fit()
    with ThreadPoolExecutor(6) as pool:
        fits = pool.map(fit, range(6))
        predictions = pool.map(model.predict_proba, [X] * 20)
        assert all(same_model(other, model) for other in fits)
        assert all(np.array_equal(result, model.predict_proba(X)) for result in predictions)
    assert threadpool_info() == before


@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods())
def test_workers_after_a_fit(start):
    code = """
        import multiprocessing, sys, numpy as np, fastrbm
        from sklearn.base import clone
        X = np.random.default_rng(0).random((500, 300))
        model = fastrbm.RBM(300, n_iter=1, batch_size=100, random_state=0, n_jobs=2).fit(X)
        with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
            assert np.array_equal(pool.apply(model.transform, [X]), model.transform(X))
            print(np.array_equal(pool.apply(clone(model).fit, [X]).components_, model.components_))
    """
    assert "True" in run_python(code, start).splitlines()


@pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")
@pytest.mark.parametrize("imports", ["torch, fastrbm", "fastrbm, torch"])
def test_beside_pytorch(imports):
    code = f"""
        import {imports}
        X, threads = torch.rand(500, 300), torch.get_num_threads()
        for _ in range(2):
            X @ X.T
            fastrbm.RBM(300, n_iter=1, batch_size=100, n_jobs=3).fit(X.numpy())
        denormals = torch.full((10**6,), 1e-38) / 100
        print(torch.get_num_threads() == threads, bool(denormals.min() > 0))
    """
    assert run_python(code) == "True True\n"


@pytest.mark.skipif(not has_openmp(), reason="needs OpenMP")
def test_thread_counts(monkeypatch):
    monkeypatch.setattr("fastrbm._resources._usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [max_threads(n) for n in (None, -1, -2, 3)] == [8, 8, 7, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert max_threads(None) == 2
