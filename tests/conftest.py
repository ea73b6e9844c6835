import os

import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("FASTRBM_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def digits():
    """X_train, X_test, y_train, y_test."""
    X, y = load_digits(return_X_y=True)
    return train_test_split(X, y, random_state=0, stratify=y)


@pytest.fixture
def many_threads(monkeypatch):
    """Makes even tiny jobs take all the threads that n_jobs allows."""
    monkeypatch.setattr("fastrbm._resources.WORK_PER_THREAD", 1)
    monkeypatch.setattr("fastrbm._pace.CLEAR_GAIN", float("inf"))
