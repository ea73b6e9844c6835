"""The kernels against NumPy, over shapes, dtypes, strides and threads.

Every instruction set and the sanitizers run this file.
"""

import numpy as np
import pytest
from helpers import ESTIMATORS, UNITS, data_for, same_model
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from scipy import sparse, stats
from scipy.special import expit, softmax

from fastrbm import RBM, ClassRBM, DivergenceError, SRBMClassifier, SRBMRegressor

SIZES = st.sampled_from([1, 2, 7, 15, 16, 17, 31, 33, 48, 63, 64, 65, 129, 200, 300])
SEEDS = st.integers(0, 1000)


def intensities(seed, n_rows, n_columns, density):
    generator = np.random.default_rng(seed)
    return generator.random((n_rows, n_columns)) * (generator.random((n_rows, n_columns)) < density)


def randomised(model, X, y, seed):
    model.set_params(visible="bernoulli", n_iter=0).fit(X, y)
    generator, model._network = np.random.default_rng(seed), model._network.copy()
    for name in "weights", "hidden_bias", "visible_bias", "theta", "beta":
        model._network[name][:] = 0.3 * generator.normal(size=model._network[name].shape)
    return model, Oracle.of(model)


@given(SIZES, SIZES, SIZES, st.sampled_from([0.02, 0.3, 1]), st.integers(2, 20), SEEDS)
def test_inference_and_one_step(n_rows, n_visible, n_hidden, density, n_classes, seed):
    X = intensities(seed, n_rows + n_classes, n_visible, density)
    y = np.arange(len(X)) % n_classes
    options = {"optimizer": "sgd", "learning_rate": 1, "momentum": 0, "weight_decay": 0}
    options |= {"dropout": 0, "input_dropout": 0, "centering": False, "batch_size": 1000}
    model = SRBMClassifier(n_components=n_hidden, objective="discriminative", **options)
    model, oracle = randomised(model, X, y, seed)
    hidden = expit(oracle.field(X))
    probabilities = softmax(oracle.logits(hidden), axis=1)
    assert_allclose(model.transform(X), hidden, atol=1e-5)
    assert_allclose(model.predict_proba(X), probabilities, atol=1e-5)
    energy = -X @ oracle.a - np.logaddexp(0, oracle.field(X)).sum(axis=1)
    assert_allclose(model.free_energy(X), energy, atol=1e-4, rtol=1e-5)
    assert_array_equal(model.transform(sparse.csr_array(X)), model.transform(X))
    assert_array_equal(model.transform(X[-1:]), model.transform(X)[-1:])

    slopes = (np.eye(n_classes)[y] - probabilities) @ oracle.theta * hidden * (1 - hidden)
    model.partial_fit(X, y)
    assert_allclose(model.components_.T - oracle.W, X.T @ slopes / len(X), atol=1e-5)


@given(SIZES, SIZES, SIZES, st.booleans(), SEEDS)
def test_a_cd_step_whose_draws_are_certain(n_rows, n_visible, n_hidden, as_sparse, seed):
    X = np.round(intensities(seed, n_rows, n_visible, 0.6))
    model = RBM(
        n_hidden, sampler="cd", learning_rate=1, batch_size=1000, visible="bernoulli", n_iter=0
    )
    model.fit(X)
    # Every field is an odd multiple of 32.
    generator = np.random.default_rng(seed)
    W = 64.0 * generator.integers(-1, 2, (n_visible, n_hidden))
    model.components_, model.intercept_hidden_, model.intercept_visible_ = W.T, 32, -32
    hidden = 1.0 * (X @ W + 32 > 0)
    rebuilt = 1.0 * (hidden @ W.T - 32 > 0)
    assert_array_equal(model.gibbs(X), rebuilt)
    rows = model._read_rows(sparse.csr_array(X) if as_sparse else X, None, None, fresh=False)
    session = model._session(rows, model._settings(n_rows, True, streaming=True), model._network)
    session.run_epoch(np.arange(n_rows), 1, 1)
    after = session.model.network.copy()
    expected = (X.T @ hidden - rebuilt.T @ (rebuilt @ W + 32 > 0)) / n_rows
    assert_allclose(after["weights"] - W, expected, atol=1e-4)
    assert_allclose(after["visible_bias"] + 32, (X - rebuilt).mean(axis=0), atol=1e-4)


@given(st.sampled_from([33, 48, 65, 300]), st.sampled_from([33, 47, 64, 290]), SEEDS)
def test_sixteen_bit_fields_are_close(n_visible, n_hidden, seed):
    model, oracle = randomised(RBM(n_hidden), np.eye(n_visible), None, seed)
    on = np.random.default_rng(seed).random(n_hidden) < 0.6
    model.intercept_hidden_ = np.where(on, 200, -200)
    means = model.sample(3, n_steps=3, draw=False)
    assert_allclose(means, np.tile(expit(oracle.a + oracle.W @ on), (3, 1)), atol=0.03 / 4)


def test_draws_have_the_right_distributions_and_are_independent():
    model = RBM(1, visible="gaussian", n_iter=0).fit([[-1e3] * 37, [1e3] * 37] + [[0] * 37] * 8)
    model.components_ = model.intercept_visible_ = 0
    drawn = model.sample(20_000, random_state=0, n_steps=1) / model._encoding.span
    drawn = drawn[np.abs(drawn).max(axis=1) < 2.2]  # the training range cuts the tails
    assert stats.kstest(drawn.ravel(), stats.truncnorm(-2.2, 2.2).cdf).pvalue > 1e-3
    correlations = np.corrcoef(np.hstack([drawn[1:], drawn[:-1]]).T) - np.eye(74)
    assert np.abs(correlations).max() < 5 / np.sqrt(len(drawn))


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "unaligned": lambda X: np.frombuffer(b"x" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
}


@given(
    st.sampled_from("?bBhHiIlLqQefdg"), st.sampled_from(list(LAYOUTS)), SIZES, st.booleans(), SEEDS
)
def test_dtypes_and_layouts_give_one_model(dtype, layout, n_columns, rare, seed):
    clean = np.random.default_rng(seed).integers(0, 2 if dtype == "?" else 100, (40, n_columns))
    clean = (clean * (intensities(seed, 40, n_columns, 0.05 if rare else 1) > 0)).astype(float)
    X = LAYOUTS[layout](clean.astype("f" if dtype == "e" and layout in ("csc", "coo") else dtype))
    if isinstance(X, np.ndarray):
        X.flags.writeable = False
    models = [
        SRBMClassifier(n_components=40, n_iter=2, input_dropout=0.2, random_state=0).fit(
            data, np.arange(40) % 2
        )
        for data in (clean, X)
    ]
    assert same_model(*models)
    assert_array_equal(models[0].predict_log_proba(X), models[0].predict_log_proba(clean))


@given(
    arrays.arrays(
        float,
        st.tuples(st.integers(2, 12), st.integers(1, 5)),
        elements=st.floats() | st.floats(-1e150, 1e150),
    ),
    st.sampled_from([RBM, SRBMRegressor, ClassRBM]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_values_give_finite_results_or_a_clear_error(X, estimator):
    model, y = estimator(n_components=5, n_iter=2, random_state=0), np.arange(len(X)) % 2
    if (np.abs(X) > 1e150).any():
        with pytest.raises(ValueError, match=r"infinity|beyond"):
            model.fit(X, y)
        return
    model.fit(X, y)
    for result in model.transform(X), model.transform(X[:, ::-1]), model.impute(X), model.sample(2):
        assert np.isfinite(result).all()


@given(
    st.sampled_from(["indices", "indptr"]),
    st.integers(0, 5),
    st.integers(-(2**31), 2**31 - 1),
    st.booleans(),
)
def test_malformed_sparse_indices(part, position, value, by_column):
    model = RBM(4, n_iter=1).fit(np.eye(6))
    X = (sparse.csc_array if by_column else sparse.csr_array)(np.eye(6))
    getattr(X, part)[position] = value if abs(value) > 6 else value - 7
    for method in model.fit, model.transform, model.score_samples, model.impute:
        with pytest.raises(ValueError, match=r"ind|pointer"):
            method(X)


def test_unsorted_duplicate_and_wide_sparse_indices():
    model = RBM(40, n_iter=1).fit(np.eye(4))
    X = sparse.csr_array(([0.25, 1, 0.25, 0], [3, 0, 3, 1], [0, 3, 4]), shape=(2, 4))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_array_equal(model.transform(X), model.transform([[1, 0, 0, 0.5], [0, 0, 0, 0]]))
    assert X.indices.tolist() == [3, 0, 3, 1]


def test_more_than_two_billion_cells():
    n_rows, n_columns = 2**19 + 8, 2**12
    X = np.zeros((n_rows, n_columns), np.uint8)  # its pages stay untouched
    X[-1, ::2] = X[-2, 1::2] = 1
    model = RBM(2, n_iter=5, random_state=0).fit(X[-4:])
    assert X.size > 2**31
    hidden = model.transform(X)
    assert_array_equal(hidden[-4:], model.transform(X[-4:]))
    assert (hidden[-1] != hidden[0]).all()
    rows = model._read_rows(X[-4:], None, None, fresh=False)
    results = []
    for rows.X, first in (X, n_rows - 4), (X[-4:], 0):
        model._state.step, model._state.moments, model._state.chains = 0, [], None
        session = model._session(rows, model._settings(4, True, streaming=False), model._network)
        session.run_epoch(np.arange(first, first + 4), 0.1, 0.1)
        results.append(session.model.network.values)
    assert_array_equal(*results)


VARIANTS = [
    {},
    {
        "sampler": "cd",
        "n_gibbs_steps": 2,
        "optimizer": "sgd",
        "learning_rate": 0.001,
        "momentum": 0.5,
    },
    {"sampler": "pt", "n_temperatures": 3, "centering": True, "inference": "mf2", "rule": "paper"},
    {"inference": "gibbs", "objective": "generative", "sparsity_target": 0.1, "batch_size": 37},
]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.usefixtures("many_threads")
def test_one_seed_gives_one_model_at_any_thread_count(estimator, variant):
    X, y = data_for(estimator, "mixed", 150)
    X = np.hstack([X, intensities(0, 150, 140, 0.2)])
    X[::7, 1:3] = np.nan
    options = {name: value for name, value in variant.items() if name in estimator().get_params()}
    options |= {"visible": UNITS["mixed"] + ["bernoulli"] * 140, "n_components": 200, "n_iter": 2}
    models = [estimator(random_state=0, n_jobs=n, **options).fit(X, y) for n in (1, 2, 5)]
    label = y[0] if hasattr(models[0], "predict") else None
    for model in models[1:]:
        assert same_model(model, models[0])
        for call in [
            lambda m: m.transform(X),
            lambda m: m.impute(X, n_steps=5),
            lambda m: m.sample(23, label, 0, n_steps=4, method="pt"),
            lambda m: m.log_partition(n_runs=7, n_steps=5),
        ]:
            assert_array_equal(call(model), call(models[0]))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_overflow_is_reported(estimator, variant):
    X, y = data_for(estimator, "mixed")
    options = {name: value for name, value in variant.items() if name in estimator().get_params()}
    with pytest.raises(DivergenceError):
        estimator(**options | {"learning_rate": 1e36, "n_iter": 3, "random_state": 0}).fit(X, y)
