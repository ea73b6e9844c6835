"""The supervised RBM of Nguyen et al. (2017)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted, check_scalar

from fastrbm._base import resolve
from fastrbm._losses import prediction_and_truth
from fastrbm._native.heads.base import Head
from fastrbm._native.heads.directed import Directed
from fastrbm._native.inference import Quantity
from fastrbm._native.network import Network
from fastrbm._supervised import Classifying, Supervised
from fastrbm._targets import Classes, Reals, infer_task
from fastrbm._training import Rows, Settings
from fastrbm._typing import Array, Data

# Tolerance on the hidden field, and Gibbs sweeps. Sampling noise swamps either in training.
TRAINING_EFFORT = 0.03, 3
TOLERANCE = 1e-4


@dataclass(eq=False, repr=False, kw_only=True)
class BaseSRBM(Supervised):
    inference: str = "auto"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Supervised._parameter_constraints,
        "inference": [StrOptions({"auto", "mf1", "mf2", "gibbs"})],
        "task": [StrOptions({"auto", "classification", "regression"})],
    }

    def _make_head(self, effort: tuple[float, int] | None = None) -> Head:
        # The second order repays its cost only where the posterior alone teaches the classes.
        second = self.objective == "generative" and isinstance(self._target, Classes)
        inference = resolve(self.inference, "mf2" if second else "mf1")
        return Directed(self._target.outcome(), inference, *(effort or TRAINING_EFFORT))

    def posterior(self, X: Data, y: Data, *, n_sweeps: int = 100) -> Array:
        """E[h | v, y] by the model's `inference`, of shape (n_samples, n_components).

        `n_sweeps` is the number of passes over the hidden units that "gibbs" makes.
        """
        self._validate_params()
        check_scalar(n_sweeps, "n_sweeps", int, min_val=1, max_val=10**6)
        if y is None:
            raise ValueError("posterior needs y; `transform` gives E[h | v] without it.")
        return self._infer(
            Quantity.POSTERIOR,
            X,
            y,
            make_head=lambda: self._make_head((TOLERANCE, n_sweeps)),
        )


class Regressing(BaseSRBM):
    outcome_variance: float | str
    _target_types: ClassVar[tuple[type, ...]] = (Reals,)

    @property
    def outcome_variance_(self) -> Array:
        """The variance of each target given h, in the target's own units."""
        check_is_fitted(self)
        return np.exp(self._network["outcome_log_variance"]) * self._target.deviation**2

    def _learn_reals(self, y: Data) -> None:
        self._target = Reals.learn(y, self.semi_supervised)

    def _settings(self, n_rows: int, all_labelled: bool, streaming: bool) -> Settings:
        settings = super()._settings(n_rows, all_labelled, streaming)
        if isinstance(self._target, Reals) and self.outcome_variance == "learn":
            settings.relative_rates["outcome_log_variance"] = 1
        return settings

    def _initial_network(self, rows: Rows, settings: Settings, n_outputs: int) -> Network:
        network = super()._initial_network(rows, settings, n_outputs)
        if isinstance(self._target, Reals) and self.outcome_variance != "learn":
            network["outcome_log_variance"][:] = np.log(self.outcome_variance)
        return network

    def _after_training(self, rows: Rows, validation: Rows | None) -> None:
        super()._after_training(rows, validation)
        if isinstance(self._target, Reals) and validation is not None:
            predicted, truth = prediction_and_truth(self._model(), validation)
            self._target.held_out_variance = np.mean((predicted - truth) ** 2, axis=0)

    def _predict_reals(self, X: Data, return_std: bool) -> Any:
        logits, target = self._logits(X), self._target
        mean = target.shaped(logits * target.deviation + target.mean)
        if not return_std:
            return mean
        variance = np.exp(self._network["outcome_log_variance"], dtype=float) + 0 * logits
        if self.objective == "generative":
            hidden = self._infer(Quantity.HIDDEN, X)
            variance += (hidden * (1 - hidden)) @ np.square(self._network["theta"]).T
        if target.held_out_variance is not None:
            # The learned variance is that of the training rows, which are fitted better.
            variance = np.maximum(variance, target.held_out_variance)
        return mean, target.shaped(np.sqrt(variance) * target.deviation)


@dataclass(eq=False, repr=False, kw_only=True)
class SRBMClassifier(ClassifierMixin, BaseSRBM, Classifying):
    """A supervised RBM with a softmax outcome. The parameters are listed in docs/api.md."""

    class_weight: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class SRBMRegressor(RegressorMixin, Regressing):
    """A supervised RBM with Gaussian outcomes. The parameters are listed in docs/api.md."""

    outcome_variance: float | str = "learn"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn_target(self, y: Data, classes: Data = None) -> None:
        self._learn_reals(y)

    def predict(self, X: Data, return_std: bool = False) -> Any:
        """The predicted targets and, with `return_std`, their standard deviations."""
        return self._predict_reals(X, return_std)


@dataclass(eq=False, repr=False, kw_only=True)
class SRBM(Regressing, Classifying):
    """A supervised RBM that classifies or regresses, as `task` or `y` says.

    The parameters are listed in docs/api.md.
    """

    task: str = "auto"
    class_weight: Any = None
    outcome_variance: float | str = "learn"
    _target_types: ClassVar[tuple[type, ...]] = (Classes, Reals)

    @property
    def task_(self) -> str:
        check_is_fitted(self)
        return "classification" if self._may_classify() else "regression"

    def _may_classify(self) -> bool:
        if self.__sklearn_is_fitted__():
            return not isinstance(self._target, Reals)
        return self.task != "regression"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._may_classify():
            # Splitters stratify a classifier's rows only if y looks like classes,
            # so this also suits an unfitted model that will turn out to regress.
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
            # Unlike a classifier, it does not refuse a continuous y.
            tags.no_validation = self.task == "auto"
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.multi_output = True
        return tags

    def _learn_target(self, y: Data, classes: Data = None) -> None:
        task = self.task
        if task == "auto":
            task = infer_task(y) if classes is None else "classification"
        if task == "regression":
            self._learn_reals(y)
        else:
            super()._learn_target(y, classes)

    def predict(self, X: Data, return_std: bool = False) -> Any:
        """Classes, or targets and, with `return_std`, their standard deviations."""
        self._check_fitted()
        if not self._may_classify():
            return self._predict_reals(X, return_std)
        if return_std:
            raise ValueError("return_std applies to regression; use predict_proba.")
        return super().predict(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Accuracy for classification, and R^2 for regression."""
        metric = accuracy_score if self._may_classify() else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))
