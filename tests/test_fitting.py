import copy
import pickle
import signal
import sys
import time

import numpy as np
import pytest
from helpers import ESTIMATORS, data_for, python, run_python, same_model
from sklearn.neighbors import KNeighborsClassifier

import fastrbm
from fastrbm import RBM, SLRBM, SRBM, ClassRBM, GraphRBM, SRBMClassifier


@pytest.mark.parametrize(
    "model",
    [
        SRBMClassifier(),
        SRBMClassifier(objective="discriminative", optimizer="sgd"),
        *(
            SRBMClassifier(objective="generative", inference=name, n_iter=40)
            for name in ("mf1", "mf2", "gibbs")
        ),
        *(
            ClassRBM(objective=name, n_iter=40)
            for name in ("hybrid", "generative", "discriminative")
        ),
        ClassRBM(sparsity_target=0.1, sampler="pt", n_temperatures=3, n_iter=20),
    ],
    ids=str,
)
def test_accuracy_on_digits(model, digits):
    X, X_test, y, y_test = digits
    floor = 0.88 if model.objective == "generative" else 0.955
    assert model.set_params(random_state=0).fit(X, y).score(X_test, y_test) > floor


@pytest.mark.parametrize("estimator", [SRBMClassifier, ClassRBM])
def test_unlabelled_rows_help(estimator, digits):
    X, X_test, y, y_test = digits
    alone = estimator(random_state=0).fit(X[:50], y[:50]).score(X_test, y_test)
    helped = estimator(random_state=0).fit(X, np.where(np.arange(len(y)) < 50, y, -1))
    assert helped.score(X_test, y_test) > alone + 0.01


def test_signed_features_suit_nearest_neighbours(digits):
    X, X_test, y, y_test = digits
    errors = []
    for estimator in RBM, SLRBM:
        model = estimator(n_components=10, random_state=0).fit(X, y)
        errors.append(
            1
            - KNeighborsClassifier(1)
            .fit(model.transform(X), y)
            .score(model.transform(X_test), y_test)
        )
    assert errors[1] < 0.6 * errors[0]


@pytest.mark.parametrize(
    "options",
    [
        {"graph_weight": 0.2},
        {"graph_weight": 0.4, "weights": "heat"},
        {"rule": "paper", "graph_weight": 0.2},
    ],
)
def test_the_graph_draws_neighbours_together(options, digits):
    X = digits[0] > 7
    nearest = KNeighborsClassifier(1).fit(X, digits[2]).kneighbors()[1][:, 0]
    ratios = []
    for model in RBM(), GraphRBM(**options):
        hidden = model.set_params(n_components=32, n_iter=30, random_state=0).fit_transform(X)
        ratios.append(np.square(hidden - hidden[nearest]).mean() / hidden.var(axis=0).mean())
    assert ratios[1] < 0.95 * ratios[0]


def test_the_approximate_graph_finds_most_true_neighbours(digits, monkeypatch):
    model, X = GraphRBM(n_iter=0).fit(digits[0]), digits[0]
    exact = model._neighbour_graph(model._model(), X)
    monkeypatch.setattr("fastrbm._neighbours.EXACT_UP_TO", 200)
    found = model._neighbour_graph(model._model(), X)
    assert 0.8 < (found * exact).sum() / exact.sum() < 1
    assert not found.diagonal().any()


def test_early_stopping_keeps_the_best_model():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(200, 10)), generator.integers(0, 2, 200)
    seen = []
    model = SRBMClassifier(early_stopping=True, n_iter=200, n_iter_no_change=5, random_state=0)
    model.fit(
        X[:150],
        y[:150],
        X_val=X[150:],
        y_val=y[150:],
        callback=lambda m: seen.append(m.coef_.copy()),
    )
    best = np.argmin([record["validation_loss"] for record in model.history_])
    assert model.n_iter_ == len(seen) == best + 6
    assert np.array_equal(model.coef_, seen[best])


def test_a_callback_can_end_the_fit(digits):
    assert RBM(4, n_iter=50).fit(digits[0], callback=lambda model: model.n_iter_ == 3).n_iter_ == 3


def test_warm_start_goes_on_from_the_fitted_model(digits):
    model = RBM(32, n_iter=3, warm_start=True, random_state=0).fit(digits[0])
    first = model.score_samples(digits[1]).mean()
    assert model.fit(digits[0]).score_samples(digits[1]).mean() > first + 0.2
    assert model.n_iter_ == 6
    with pytest.raises(ValueError, match="n_components is 5"):
        model.set_params(n_components=5).fit(digits[0])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.full((60, 5), np.inf)}, "infinity"),
        ({"y": np.arange(7) % 2}, "inconsistent"),
        ({"sample_weight": -np.ones(60)}, "Negative"),
        ({"sample_weight": np.zeros(60)}, "zero"),
        ({"inference": "mf3"}, "inference"),
        ({"batch_size": 0}, "batch_size"),
        ({"n_components": 2**31 - 1}, "GiB|n_components"),
        ({"learning_rate": 1e36}, "diverged"),
    ],
)
def test_an_error_leaves_the_model_as_it_was(method, change, message):
    X, y = data_for(SRBM, "mixed")
    model = SRBM(n_components=8, random_state=0).partial_fit(X, y)
    before, data = copy.deepcopy(model), {"X": X, "y": y, "sample_weight": None}
    model.set_params(**{name: value for name, value in change.items() if name not in data})
    with pytest.raises((ValueError, MemoryError), match=message):
        getattr(model, method)(**{name: change.get(name, value) for name, value in data.items()})
    model.set_params(**before.get_params())
    assert same_model(model, before)
    assert same_model(model.partial_fit(X, y), before.partial_fit(X, y))


class PowerCut(Exception):
    pass


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_resuming_gives_the_uninterrupted_model(estimator, tmp_path):
    X, y = data_for(estimator, "mixed", 200)
    whole = estimator(n_components=8, random_state=0).fit(X, y)

    def cut(model):
        if model.n_iter_ in (1, whole.n_iter_ // 2, whole.n_iter_ - 1):
            raise PowerCut

    for _ in range(3):
        with pytest.raises(PowerCut):
            estimator(n_components=8, random_state=0).fit(
                X, y, checkpoint=tmp_path / "c", callback=cut
            )
    resumed = estimator(n_components=8, random_state=0).fit(X, y, checkpoint=tmp_path / "c")
    assert same_model(resumed, whole)
    assert resumed.history_ == whole.history_
    assert same_model(fastrbm.load(tmp_path / "c"), whole)


def test_a_checkpoint_of_another_fit_is_refused_and_kept(tmp_path):
    X, path = np.eye(5), tmp_path / "c"
    RBM(2, n_iter=2).fit(X, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match="other parameters"):
        RBM(2, n_iter=3).fit(X, checkpoint=path)
    with pytest.raises(ValueError, match="other rows"):
        RBM(2, n_iter=2).fit(X[::-1], checkpoint=path)
    assert path.read_bytes() == content


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_resuming_after_a_kill_during_a_write(tmp_path):
    code = """
        import itertools, os, signal, sys, numpy as np, fastrbm
        writes = itertools.count(1)
        def die_half_way(descriptor):
            if next(writes) == 3:
                os.ftruncate(descriptor, 100)
                os.kill(os.getpid(), signal.SIGKILL)
        os.fsync = die_half_way
        fastrbm.RBM(8, n_iter=6, random_state=0).fit(np.eye(40), checkpoint=sys.argv[1])
    """
    with python(code, tmp_path / "c") as process:
        assert process.wait() == -signal.SIGKILL
    assert fastrbm.load(tmp_path / "c").n_iter_ == 2
    model = RBM(8, n_iter=6, random_state=0)
    assert same_model(
        copy.copy(model).fit(np.eye(40), checkpoint=tmp_path / "c"), model.fit(np.eye(40))
    )
    assert [path.name for path in tmp_path.iterdir()] == ["c"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "call", ["fit(X)", "sample(400, n_steps=10**7)", "log_partition(n_steps=10**7)"]
)
def test_ctrl_c_answers_and_leaves_a_usable_model(call):
    code = f"""
        import signal, numpy as np, fastrbm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.broadcast_to(np.eye(500, dtype=bool)[0], (200_000, 500))
        model = fastrbm.RBM(2000, n_iter=1).fit(X[:10]).set_params(n_iter=10**6)
        print("started", flush=True)
        try:
            model.{call}
        except KeyboardInterrupt:
            print(np.isfinite(model.transform(X[:2])).all(), flush=True)
    """
    with python(code) as process:
        try:
            assert process.stdout.readline() == "started\n"
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[0] == "True\n"
        finally:
            process.kill()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_training_goes_on_alike_after_pickling_or_saving(estimator, tmp_path):
    X, y = data_for(estimator, "mixed")
    model = estimator(n_components=70, random_state=0).partial_fit(X, y)
    model.save(tmp_path / "m")
    copies = [pickle.loads(pickle.dumps(model)), fastrbm.load(tmp_path / "m")]
    model.partial_fit(X, y)
    assert all(same_model(other.partial_fit(X, y), model) for other in copies)


def test_a_memory_mapped_array_needs_no_room_in_memory(tmp_path):
    code = """
        import resource, sys, numpy as np, fastrbm
        X = np.memmap(sys.argv[1], np.float32, "w+", shape=(300_000, 1000))
        X[::100, ::2] = 1
        X = np.memmap(sys.argv[1], np.float32, "r", shape=X.shape)
        used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (used + X.nbytes // 8,) * 2)
        print(fastrbm.RBM(4, n_iter=1, n_jobs=1).fit(X).n_iter_)
    """
    if sys.platform != "linux":
        pytest.skip("needs Linux's memory limits")
    assert run_python(code, tmp_path / "X") == "1\n"
