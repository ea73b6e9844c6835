import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastrbm import RBM, SRBM, SRBMClassifier

STOCHASTIC = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ],
    "As with SGDClassifier, repeating rows changes the batches; test_gradients covers weights.",
)


@parametrize_with_checks(
    [estimator(n_components=16, n_iter=30) for estimator in ESTIMATORS]
    + [SRBM(task="classification"), SRBM(task="regression")],
    expected_failed_checks=lambda _: STOCHASTIC,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_cross_validation_finds_the_task():
    X, y = load_iris(return_X_y=True)  # sorted by class
    assert cross_val_score(SRBM(random_state=0), X, y, cv=3).min() > 0.9
    assert cross_val_predict(SRBM(n_iter=2), X, y, cv=3, method="predict_proba").shape == (150, 3)
    X, y = load_diabetes(return_X_y=True)
    assert cross_val_score(SRBM(random_state=0), X, y + 0.5, cv=3).mean() > 0.43
    errors = cross_val_score(SRBM(n_iter=5), X, y + 0.5, cv=3, scoring="neg_mean_absolute_error")
    assert (errors > -70).all()


def test_a_fitted_srbm_says_what_it_is():
    X, y = load_iris(return_X_y=True)
    model = SRBM(n_iter=1).fit(X, y)
    assert model.task_ == "classification"
    assert is_classifier(model)
    model.fit(X, y + 0.5)
    assert model.task_ == "regression"
    assert is_regressor(model)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "classes_")


def test_grid_search_over_a_stack(digits):
    X, X_test, y, y_test = digits
    stack = make_pipeline(
        RBM(visible="gaussian", n_iter=10, random_state=0),
        SRBMClassifier(n_iter=10, random_state=0),
    )
    search = GridSearchCV(stack, {"rbm__n_components": [2, 64]}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"rbm__n_components": 64}
    assert search.score(X_test, y_test) > 0.9


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_set_output(estimator):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X.index += 7
    hidden = estimator(n_components=2, n_iter=1).set_output(transform="pandas").fit_transform(X, y)
    assert list(hidden) == [f"{estimator.__name__.lower()}{i}" for i in range(2)]
    pd.testing.assert_index_equal(hidden.index, X.index)


def test_rbm_replaces_bernoulli_rbm(digits):
    X, X_test, y, y_test = digits
    X, X_test = X / 16, X_test / 16
    theirs = BernoulliRBM(100, learning_rate=0.06, n_iter=40, random_state=0)
    ours = RBM(**theirs.get_params())
    scores = [
        make_pipeline(clone(rbm), LogisticRegression(C=100, max_iter=2000))
        .fit(X, y)
        .score(X_test, y_test)
        for rbm in (theirs, ours)
    ]
    assert scores[1] > scores[0] - 0.015

    ours.fit(X)
    theirs.set_params(n_iter=1).fit(X)
    assert {name for name in vars(theirs) if name.endswith("_")} - {"random_state_"} <= set(
        dir(ours)
    )
    for name in "components_", "intercept_hidden_", "intercept_visible_":
        setattr(theirs, name, getattr(ours, name).astype(float))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-5)
    binary = np.tile(X[:3] > 0.5, (20_000, 1)).astype(float)
    expected = theirs.score_samples(binary).reshape(-1, 3).mean(axis=0)
    np.testing.assert_allclose(ours.score_samples(binary[:3]), expected, rtol=0.05)
