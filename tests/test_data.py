"""Columns and labels as users hold them."""

import numpy as np
import pandas as pd
import pytest
from helpers import same_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import fastrbm
from fastrbm import RBM, SRBM, ClassRBM, SRBMClassifier, SRBMRegressor, _table


@pytest.fixture
def messy():
    generator = np.random.default_rng(0)
    y = generator.integers(0, 2, 400)
    frame = pd.DataFrame(
        {
            "colour": np.where(generator.random(400) < 0.1 + 0.8 * y, "red", "blue"),
            "size": pd.Categorical.from_codes(
                y + generator.integers(0, 2, 400), ["S", "M", "L"], True
            ),
            "flag": generator.random(400) < 0.2 + 0.6 * y,
            "maybe": pd.array(generator.random(400) < 0.5, "boolean"),
            "count": pd.array(generator.poisson(3 + 4 * y), "Int64"),
            "income": generator.lognormal(10 + y, 1.5),
            "band": pd.cut(generator.random(400), 3),
            "note": pd.array(generator.choice(["a", "$b$", "=c"], 400), "string"),
        },
        index=np.arange(400)[::-1] * 2,
    )
    for name in frame.columns.drop("flag"):
        frame.loc[generator.random(400) < 0.1, name] = None
    return frame, pd.Series(np.where(y, "yes", "no"), dtype="category")


def test_a_messy_frame_end_to_end(messy, tmp_path):
    frame, y = messy
    SRBM(random_state=0).fit(frame[:300], y[:300]).save(tmp_path / "model")
    model = fastrbm.load(tmp_path / "model")
    assert "".join(kind[0] for kind in model.visible_) == "ccbbggcc"
    assert model.score(frame[300:], y[300:]) > 0.9

    drawn = model.sample(200, "yes", 0, n_steps=50)
    pd.testing.assert_series_equal(drawn.dtypes, frame.dtypes)
    assert (drawn["colour"] == "red").mean() > 0.7
    assert drawn["income"].min() > 0

    original, filled = frame.copy(), model.impute(frame)
    pd.testing.assert_frame_equal(frame, original)
    assert not filled.isna().any().any()
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)


def test_unseen_categories_are_missing_and_far_values_are_safe(messy):
    frame, y = messy
    model = SRBM(n_iter=10, random_state=0).fit(frame, y)
    unseen = frame.assign(colour="green")
    assert_array_equal(
        model.predict_proba(unseen), model.predict_proba(frame.assign(colour=np.nan))
    )
    assert (model.impute(unseen)["colour"] == "green").all()
    assert set(model.impute(frame.assign(colour=np.nan))["colour"]) == {"red", "blue"}
    assert_allclose(model.predict_proba(frame.assign(income=1e300, count=-(10**9))).sum(axis=1), 1)


def test_text_gives_one_model_however_it_is_held():
    cells = np.random.default_rng(0).choice(["x", "y", "z"], (50, 3))
    frame = pd.DataFrame(cells)
    forms = [
        cells,
        cells.tolist(),
        frame,
        frame.astype(object),
        frame.astype(pd.CategoricalDtype([*"zywx"])),
    ]
    models = [RBM(4, n_iter=2, random_state=0).fit(form) for form in forms]
    assert all(same_model(model, models[0]) for model in models)
    assert set(models[0].sample(20, n_steps=2).ravel()) == {"x", "y", "z"}
    assert models[0].impute([["x", None, "z"]])[0, 1] in "xyz"


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.date_range("2020", periods=1200), "'odd' has dtype"),
        ([f"id{i}" for i in range(1200)], "'odd' has 1,200 categories"),
        ([str(i % 100 / 7) for i in range(1199)] + ["?"], "'odd' holds many numbers"),
        ([np.inf] * 1200, "'odd' of X contains infinity"),
    ],
)
def test_ambiguous_columns_are_named(column, message):
    with pytest.raises(ValueError, match=message):
        RBM().fit(pd.DataFrame({"fine": np.arange(1200), "odd": column}))


def test_infinity_at_prediction_time():
    with pytest.raises(ValueError, match="Column 1 of X contains infinity"):
        RBM(2).fit(np.eye(3)).transform([[0, -np.inf, 0]])


@pytest.mark.parametrize("form", ["counts", "tfidf", "signed"])
def test_bags_of_words(form):
    generator = np.random.default_rng(0)
    y = np.arange(900) % 3
    rates = generator.gamma(0.2, 0.1, (3, 1000))[y] * generator.gamma(0.5, 2, (900, 1000))
    X = sparse.csr_array(generator.poisson(rates))
    X = {
        "counts": X,
        "tfidf": TfidfTransformer().fit_transform(X),
        "signed": X * (-1) ** np.arange(1000),
    }[form]
    X = sparse.csr_array(X)
    model = SRBM(n_components=64, n_iter=10, random_state=0).fit(X[:600], y[:600])
    assert not model._encoding.offset.any()  # so zeros stay zeros
    assert model.score(X[600:], y[600:]) > 0.95


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([0.5, 1.5, 2.25] * 10, "regression"),
        (["a", "b", "c"] * 10, "classification"),
        ([True, False] * 15, "classification"),
        ([1.0, 2.0, 3.0] * 10, "classification"),
        ([3, 70, 1000] * 10, "classification"),
        (pd.Categorical(np.arange(30) // 2 * 100), "classification"),
        (pd.Series([0, 1, 2] * 10, dtype="Int64"), "classification"),
        (np.arange(60).reshape(30, 2), "regression"),
        (np.arange(30) ** 2 + 100, None),
        ([0] * 12 + [1] * 9 + [2] * 5 + [3] * 2 + [4, 5], None),
    ],
)
def test_the_task_comes_from_y(y, task):
    X, model = np.random.default_rng(0).random((30, 2)), SRBM(n_iter=1)
    if task is None:
        with pytest.raises(ValueError, match="task="):
            model.fit(X, y)
    else:
        assert model.fit(X, y).task_ == task
    if task == "classification":
        assert set(model.predict(X)) <= set(y)


@pytest.mark.parametrize("estimator", [SRBM, ClassRBM])
@pytest.mark.parametrize(
    ("labels", "semi_supervised", "classes"),
    [
        ([-1, 1], "auto", [-1, 1]),
        ([-1, 0, 1, 2], "auto", [0, 1, 2]),
        ([-1, "a", "b"], "auto", ["a", "b"]),
        ([-1, 0, 1], True, [0, 1]),
        ([-1, 0, 1], False, [-1, 0, 1]),
        ([np.nan, 0, 1], True, [0, 1]),
        ([-1, 0, 1], "auto", None),
        ([np.nan, 0, 1], "auto", None),
    ],
)
def test_unlabelled_rows(estimator, labels, semi_supervised, classes):
    X, y = np.random.default_rng(0).random((12, 2)), (labels * 6)[:12]
    model = estimator(n_iter=1, semi_supervised=semi_supervised)
    if classes is None:
        with pytest.raises(ValueError, match="semi_supervised=True"):
            model.fit(X, y)
    else:
        assert model.fit(X, y).classes_.tolist() == classes


def test_multi_output_regression_with_calibrated_deviations():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3000, 3))
    y = np.column_stack([np.sin(X[:, 0]), 100 * X[:, 1] * X[:, 2]]) + generator.normal(
        0, [0.2, 50], (3000, 2)
    )
    mean, deviation = (
        SRBMRegressor(random_state=0).fit(X[:2000], y[:2000]).predict(X[2000:], return_std=True)
    )
    assert_allclose(deviation.mean(axis=0), [0.2, 50], rtol=0.2)
    assert_allclose(((y[2000:] - mean) / deviation).std(axis=0), 1, atol=0.15)


def test_a_fixed_outcome_variance_stays_fixed():
    X = np.random.default_rng(0).normal(size=(100, 2))
    for variance in 1.0, 1e-6, 50:
        model = SRBMRegressor(outcome_variance=variance, n_iter=5).fit(X, 3 * X[:, 0])
        assert_allclose(model.outcome_variance_, variance * (3 * X[:, 0]).var(), rtol=1e-5)


def test_class_weight_equals_sample_weight():
    X, y = np.random.default_rng(0).normal(size=(80, 2)), np.repeat(["rare", "common"], [20, 60])
    options = {"n_iter": 3, "random_state": 0}
    weighted = SRBMClassifier(**options).fit(X, y, np.where(y == "rare", 3, 1))
    for class_weight in "balanced", {"rare": 3}:
        model = SRBMClassifier(class_weight=class_weight, **options).fit(X, y)
        assert_allclose(model.coef_, weighted.coef_, atol=1e-5)
    assert not np.allclose(SRBMClassifier(**options).fit(X, y).coef_, weighted.coef_, atol=1e-3)


def test_sparse_extremes_do_not_depend_on_the_pieces_they_are_read_in(monkeypatch):
    monkeypatch.setattr(_table, "CELLS_AT_A_TIME", 3)
    X = np.array([[np.nan, 2, 0, -1], [4, 3, 0, 0], [5, 1, 0, -2], [6, 7, 0, -3]])
    extremes = _table.find_extremes(_table.read_table(sparse.csr_array(X)))
    assert_array_equal([extremes.low, extremes.high], [[4, 1, 0, -3], [6, 7, 0, 0]])
    assert extremes.has_gaps
