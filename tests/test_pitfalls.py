"""Faults that other RBM libraries have had."""

import tracemalloc

import numpy as np
import pytest
from helpers import ESTIMATORS, UNITS, data_for, same_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes, make_friedman1

import fastrbm
from fastrbm import RBM, SRBM, ClassRBM, DivergenceError, SRBMClassifier, SRBMRegressor, _fitting
from fastrbm._epochs import hold_out
from fastrbm._training import Rows, State


def test_rare_ones_do_not_saturate_the_hidden_units():
    X = np.random.default_rng(0).random((2000, 1000)) < 0.001
    hidden = RBM(random_state=0).fit_transform(X)
    assert hidden.std(axis=0).mean() > 1e-3
    assert 0.001 < hidden.mean() < 0.9


def test_partial_fit_with_uneven_chunks_is_as_good_as_fit():
    X, y = make_friedman1(7008, random_state=0)
    y = y > np.median(y)
    streamed = SRBMClassifier(random_state=0)
    for _ in range(10):
        for chunk in slice(7), slice(7, 5007), slice(5007, 5008):
            streamed.partial_fit(X[chunk], y[chunk], classes=[False, True])
    fitted = SRBMClassifier(n_iter=10, random_state=0).fit(X[:5008], y[:5008])
    assert streamed._state.step > 500
    assert streamed.score(X[5008:], y[5008:]) > fitted.score(X[5008:], y[5008:]) - 0.03


@pytest.mark.parametrize("sampler", ["cd", "pcd"])
@pytest.mark.parametrize("n_rows", [1, 7])
def test_each_phase_of_a_short_batch_is_averaged_over_its_own_count(sampler, n_rows):
    model = RBM(2, sampler=sampler, learning_rate=0.5, batch_size=100, n_iter=0).fit(np.eye(2))
    model.intercept_visible_ = [50, -50]
    model.partial_fit(np.tile([0, 1], (n_rows, 1)))
    assert_allclose(model.intercept_visible_, [49.5, -49.5], atol=1e-4)


def test_sorted_rows(digits):
    X, X_test, y, y_test = digits
    order = np.argsort(y)
    assert SRBM(random_state=0).fit(X[order], y[order]).score(X_test, y_test) > 0.965
    X, y = load_diabetes(return_X_y=True)
    order = np.argsort(y[:350])
    assert SRBMRegressor(random_state=0).fit(X[order], y[order]).score(X[350:], y[350:]) > 0.48


def test_the_validation_split_is_shuffled_and_stratified():
    labels = np.repeat([0, 1, 2, 3], [600, 300, 99, 1]).astype(np.float32)[:, None]
    chosen = hold_out(Rows(labels, False, labels), 0.1, True, State(0))
    assert np.bincount(labels[chosen, 0].astype(int)).tolist() == [60, 30, 10]
    assert np.diff(chosen).std() > 3


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_sparse_input_gives_the_dense_result_on_every_path(estimator, digits, capsys):
    X, y = digits[0][:200], digits[2][:200]
    options = {
        "n_components": 40,
        "n_iter": 3,
        "verbose": 1,
        "early_stopping": True,
        "random_state": 0,
    }
    dense, other = (estimator(**options).fit(data, y) for data in (X, sparse.csr_matrix(X)))
    assert "3/3" in capsys.readouterr().err
    assert same_model(dense, other)
    assert dense.history_ == other.history_
    for method in "transform", "score_samples", "free_energy":
        assert_array_equal(getattr(other, method)(sparse.csc_array(X)), getattr(dense, method)(X))
    assert_array_equal(other.gibbs(sparse.csr_array(X), 0), dense.gibbs(X, 0))
    assert_array_equal(other.sample(3, None, 0, n_steps=5), dense.sample(3, None, 0, n_steps=5))
    X = np.where(X == 3, np.nan, X)
    assert_array_equal(other.impute(sparse.csr_array(X)).toarray(), dense.impute(X))


def test_progress_and_history_look_at_few_rows(digits, monkeypatch):
    seen, original = [], _fitting.prediction_and_truth
    monkeypatch.setattr(
        _fitting,
        "prediction_and_truth",
        lambda model, rows: seen.append(len(rows)) or original(model, rows),
    )
    model = RBM(8, n_iter=4, verbose=1).fit(digits[0])
    assert len(model.history_) == len(seen) == 4
    assert max(seen) <= 0.02 * len(digits[0])


@pytest.mark.parametrize(
    "recode",
    [
        lambda X: (X * 255 / 16).astype(np.uint8),
        lambda X: np.where(X > 7, 1, -1),
        lambda X: (X - X.mean()) / X.std(),
        lambda X: 1e9 + X * np.geomspace(1e-3, 1e6, 64),
    ],
    ids=["pixels", "spins", "standardised", "raw"],
)
def test_any_scale_gives_a_good_model_and_samples_in_that_scale(digits, recode):
    X, y = recode(np.vstack(digits[:2])), np.concatenate(digits[2:])
    model = SRBM(n_iter=30, random_state=0).fit(X[:1400], y[:1400])
    assert model.score(X[1400:], y[1400:]) > 0.92
    drawn = model.sample(300, random_state=0)
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    varying = (X.std(axis=0) > 0.1 * (high - low)) & (high > low)
    assert (np.abs(drawn.mean(axis=0) - X.mean(axis=0)) <= 0.3 * (high - low))[varying].all()


def test_declared_bernoulli_columns_must_lie_in_the_unit_interval():
    X = np.eye(4)
    model = RBM(2, visible="bernoulli").fit(X)
    X[1, 2] = 255
    for method in model.fit, model.partial_fit, model.transform, model.impute:
        with pytest.raises(ValueError, match=r"Column 2 .* to 255"):
            method(X)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_degenerate_columns_classes_and_weights(estimator):
    X, y = data_for(estimator, "mixed", 100)
    X = np.column_stack([X, np.zeros(100), np.full(100, 7.0), np.full(100, np.nan)])
    y[-1] = 9
    model = estimator(n_components=8, batch_size=10, shuffle=False, random_state=0)
    model.fit(X, y, sample_weight=np.arange(100) >= 30)
    assert np.isfinite(model._network.values).all()
    assert_array_equal(model.sample(3, n_steps=5)[:, -3:-1], [[0, 7]] * 3)


def test_training_and_scoring_share_their_preprocessing():
    X = np.random.default_rng(0).lognormal(size=(200, 3)) * [1, 1e6, 1e-6]
    y = X[:, 1] > 1e6
    options = {"objective": "discriminative", "dropout": 0, "input_dropout": 0, "weight_decay": 0}
    model = SRBMClassifier(n_iter=20, **options).fit(X, y)
    scored = -model.predict_log_proba(X)[np.arange(200), 1 * y].mean()
    model.set_params(batch_size=200).partial_fit(X, y)
    assert model.history_[-1]["loss"] == pytest.approx(scored, rel=1e-4)


def test_learned_variances_are_bounded_below():
    X = np.repeat([[0.0, 5], [10, -5]], 100, axis=0)
    model = SRBMRegressor(
        visible="gaussian", objective="generative", n_iter=500, learning_rate=0.03
    )
    model.fit(X, X[:, 0])
    assert ((model.visible_variance_ > 0.009) & (model.visible_variance_ < 0.2)).all()
    assert model.outcome_variance_ > 0.9e-4 * X[:, 0].var()


def test_a_missing_cell_is_not_a_zero():
    generator = np.random.default_rng(0)
    y = generator.integers(0, 2, 600)
    X = 1.0 * (generator.random((600, 12)) < np.where(y, 0.9, 0.1)[:, None])
    X[generator.random(X.shape) < 0.3] = np.nan
    model = SRBM(random_state=0).fit(X, y)
    row = np.array([[1, 1, 1] + [np.nan] * 9])
    assert model.predict(row) == 1
    assert model.predict(np.nan_to_num(row)) == 0
    assert RBM(random_state=0).fit(X).sample(2000, None, 0).mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("n_columns", [30, 500])
def test_well_separated_clusters_do_not_trap_the_chains(n_columns):
    generator = np.random.default_rng(0)
    shares = np.where(generator.random((5, n_columns)) < 0.5, 0.95, 0.05)[np.arange(1000) % 5]
    X = generator.random(shares.shape) < shares
    best = np.log(np.where(X, shares, 1 - shares))[800:].sum(axis=1).mean()
    assert RBM(random_state=0).fit(X[:800]).score_samples(X[800:]).mean() > 1.3 * best


@pytest.mark.parametrize(("factor", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_the_scale_of_the_target_makes_no_difference(factor, shift):
    X, y = load_diabetes(return_X_y=True)
    plain, scaled = (
        SRBMRegressor(n_iter=10, random_state=0).fit(X, t) for t in (y, y * factor + shift)
    )
    assert_allclose((scaled.predict(X) - shift) / factor, plain.predict(X), rtol=1e-3)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("objective", ["hybrid", "generative"])
@pytest.mark.parametrize("estimator", [SRBMClassifier, SRBMRegressor, ClassRBM])
def test_a_rate_far_too_high_fails_loudly_or_still_learns(estimator, objective, optimizer, digits):
    X, y = digits[0], digits[2]
    model = estimator(objective=objective, optimizer=optimizer, n_iter=5, random_state=0).fit(X, y)
    rate, before = model.history_[0]["learning_rate"], model.predict(X)
    try:
        model.set_params(learning_rate=1000 * rate).fit(X, y)
    except DivergenceError as error:
        assert "learning_rate" in str(error)
        assert_array_equal(model.predict(X), before)
    else:
        assert model.score(X, y) > (0.05 if estimator is SRBMRegressor else 0.2)


@pytest.mark.parametrize("estimator", [SRBM, ClassRBM])
@pytest.mark.parametrize("names", [np.arange(300), np.array([f"c{i}" for i in range(300)])])
def test_three_hundred_classes(estimator, names):
    X, y = np.tile(np.random.default_rng(0).random((300, 40)) < 0.5, (3, 1)), np.tile(names, 3)
    predicted = estimator(n_components=64, n_iter=25, random_state=0).fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert (predicted == y).mean() > 0.95


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_unit_type_model_and_method(estimator, units, tmp_path):
    X, y = data_for(estimator, units)
    model = estimator(n_components=6, visible=UNITS[units], n_iter=3, random_state=0).fit(X, y)
    model.partial_fit(X, y).save(tmp_path / "model")
    model, gappy = fastrbm.load(tmp_path / "model"), np.where(np.eye(*X.shape), np.nan, X)
    assert model.visible_.tolist() == UNITS[units]
    results = [model.log_likelihood(X), model.sample(60, n_steps=3), model.gibbs(X)]
    for name in "transform", "predict", "predict_proba", "impute", "free_energy", "score_samples":
        results += [getattr(model, name)(gappy)] if hasattr(model, name) else []
    if hasattr(model, "predict"):
        results += [
            model.log_likelihood(X, y=y),
            model.sample(60, y, n_steps=3),
            model.impute(gappy, y),
        ]
    results += [model.posterior(gappy, y)] if hasattr(model, "posterior") else []
    assert all(len(result) == 60 and np.isfinite(result).all() for result in results)


@pytest.mark.parametrize("form", ["uint8", "float32", "memmap", "sparse"])
def test_fit_makes_no_dense_copy(form, tmp_path):
    X = (np.random.default_rng(0).integers(0, 40, (200_000, 500), np.uint8) == 0).astype(np.uint8)
    size, y = X.size, X[:, 0].copy()
    if form == "memmap":
        np.save(tmp_path / "X.npy", X)
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
    elif form != "uint8":
        X = sparse.csr_array(X) if form == "sparse" else X.astype(form)
    tracemalloc.start()
    SRBMClassifier(n_components=16, n_iter=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.35 * size
