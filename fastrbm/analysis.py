"""The analyses of the supervised RBM paper (its section 4.1)."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize
from sklearn.utils import check_scalar, check_X_y

from fastrbm._typing import Array, Data

__all__ = ["class_separation", "class_similarity", "top_features"]


def _class_weights(model: Any) -> Array:
    model._check_fitted()
    if not hasattr(model, "classes_"):
        raise ValueError(f"This needs a classifier, and the {type(model).__name__} is not one.")
    return model.coef_.astype(float)


def class_similarity(model: Any) -> Array:
    """sig(theta_i . theta_j) for each pair of classes, in the order of `model.classes_`."""
    theta = _class_weights(model)
    return expit(theta @ theta.T)


def top_features(
    model: Any, n_features: int = 8, *, feature_names: Data = None, n_units: int = 100
) -> dict[Any, list[tuple[str, float]]]:
    """For each class, its strongest features as (name, strength), strongest first.

    A feature's strength is the sum of its weights to the `n_units` hidden units that
    weigh most for the class, out of at most half of them all. Each category of a
    categorical column is a feature of its own, named "column=category".
    """
    theta = _class_weights(model)
    check_scalar(n_features, "n_features", Integral, min_val=1)
    check_scalar(n_units, "n_units", Integral, min_val=1)
    if feature_names is None:
        unnamed = [f"x{column}" for column in range(model.n_features_in_)]
        feature_names = getattr(model, "feature_names_in_", unnamed)
    if len(feature_names) != model.n_features_in_:
        raise ValueError(f"feature_names must have {model.n_features_in_} entries.")
    names = model._encoding.unit_names([str(name) for name in feature_names])
    # With all the units, every class would get the same list.
    n_units = min(n_units, max(1, theta.shape[1] // 2))
    result = {}
    for label, weights in zip(model.classes_.tolist(), theta, strict=True):
        strengths = model.components_[np.argsort(-weights)[:n_units]].sum(axis=0)
        result[label] = [
            (names[i], float(strengths[i])) for i in np.argsort(-strengths)[:n_features]
        ]
    return result


def class_separation(hidden: Data, y: Data) -> float:
    """The mean over all pairs of rows of their cosine, signed + within a class and - between.

    `hidden` comes from `transform` or `posterior`. Higher is better.
    """
    hidden, y = check_X_y(hidden, y, dtype=[np.float64, np.float32])
    codes, n_rows = np.unique(y, return_inverse=True)[1], len(y)
    # The cosines within a class add up to the squared length of its unit vectors' sum.
    membership = sparse.csr_array((np.ones(n_rows), (codes, np.arange(n_rows))))
    sums = membership @ normalize(hidden)
    return float((2 * np.square(sums).sum() - np.square(sums.sum(axis=0)).sum()) / n_rows**2)
