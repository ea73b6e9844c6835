"""Spot a digit that the model never saw, beside IsolationForest. Each digit is left out in turn."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from fastrbm import RBM

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
areas: dict[str, list[float]] = {}
for digit in range(10):
    usual = X_train[y_train != digit]
    rbm = RBM(visible="gaussian", random_state=0).fit(usual)
    scores = {
        "RBM.score_samples": rbm.score_samples(X_test),
        "-RBM.free_energy": -rbm.free_energy(X_test),
        "IsolationForest": IsolationForest(random_state=0).fit(usual).score_samples(X_test),
    }
    for name, score in scores.items():
        areas.setdefault(name, []).append(roc_auc_score(y_test != digit, score))
for name, values in areas.items():
    print(f"{name}: mean ROC AUC {np.mean(values):.3f}")
