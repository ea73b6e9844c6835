"""What the models with an outcome share: objectives, their defaults, and prediction."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastrbm._base import BaseRBM, resolve
from fastrbm._core import AUTO, POSITIVE, RATE, WIDE, Section
from fastrbm._native.inference import Quantity
from fastrbm._targets import Classes
from fastrbm._training import Settings
from fastrbm._typing import Array, Data


@dataclass(eq=False, repr=False, kw_only=True)
class Supervised(BaseRBM):
    objective: str = "hybrid"
    generative_weight: float | str = "auto"
    generative_fraction: float | str = "auto"
    dropout: float | str = "auto"
    input_dropout: float | str = "auto"
    semi_supervised: bool | str = "auto"
    self_training: float = 0.8

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseRBM._parameter_constraints,
        "objective": [StrOptions({"hybrid", "generative", "discriminative"})],
        "generative_weight": [Interval(Real, 0, None, closed="left"), AUTO],
        "generative_fraction": [Interval(Real, 0, 1, closed="right"), AUTO],
        "dropout": [RATE, AUTO],
        "input_dropout": [RATE, AUTO],
        "semi_supervised": ["boolean", AUTO],
        "self_training": [Interval(Real, 0, 1, closed="both")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "outcome_variance": [POSITIVE, StrOptions({"learn"})],
    }
    _predicts: ClassVar[bool] = True

    coef_ = Section("theta")
    intercept_ = Section("beta")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _uses_adam(self) -> bool:
        return self.optimizer != "sgd"

    def _stops_early_by_default(self) -> bool:
        return self.objective != "generative"

    def _defaults(self, n_rows: int, streaming: bool) -> dict[str, Any]:
        defaults = super()._defaults(n_rows, streaming)
        n_visible = self._encoding.n_visible
        wide = n_visible >= WIDE
        # Pixels and words repeat one another, so a class survives the loss of some.
        redundant = wide and isinstance(self._target, Classes) and not self._has_real_units()
        defaults |= {
            "n_components": 512 if wide else defaults["n_components"],
            "centering": False,
            # log p(v) grows with the number of units, and log p(y | v) does not.
            "generative_weight": min(0.02, 0.25 / n_visible),
            "generative_fraction": 0.25 if wide or n_rows > 2500 else 1.0,
            "dropout": 0.2 if redundant else 0.0,
            "input_dropout": 0.0 if not redundant else 0.25 if n_visible < 2000 else 0.5,
        }
        if self.objective == "generative":
            return defaults
        batch_size = 100 if streaming else int(np.clip(n_rows // 40, 16, 128))
        steps_per_epoch = -(-n_rows // resolve(self.batch_size, batch_size))
        fewest_epochs = int(np.clip(2_000_000 // n_rows, 5, 20))
        return defaults | {
            "batch_size": batch_size,
            "n_iter": int(
                np.clip(
                    (8000 if wide else 15000) // steps_per_epoch,
                    fewest_epochs,
                    40 if n_visible >= 2000 else 200,
                )
            ),
            "learning_rate": min(0.02, 0.14 / np.sqrt(self._input_size()))
            if self._uses_adam()
            else 0.05,
            "momentum": 0.9,
        }

    def _settings(self, n_rows: int, all_labelled: bool, streaming: bool) -> Settings:
        settings = super()._settings(n_rows, all_labelled, streaming)
        chosen, n_visible = self._resolved(n_rows, streaming), self._encoding.n_visible
        settings.relative_rates |= {"theta": 1, "beta": 1}
        if self.objective == "generative":
            return settings
        if settings.adam:  # the outcome sums many hidden units, however few the inputs
            settings.relative_rates["theta"] = float(np.clip(np.sqrt(n_visible) / 28, 0.25, 1))
        weight, share = chosen["generative_weight"], chosen["generative_fraction"]
        if not all_labelled:
            weight, share = resolve(self.generative_weight, 0.01), 1.0
        if self.objective == "discriminative" or not weight:
            weight = share = 0.0
        return replace(
            settings,
            n_supervised=settings.n_positive,
            n_positive=int(np.ceil(share * settings.n_positive)),
            n_chains=int(np.ceil(share * settings.n_chains)),
            generative_weight=weight,
            n_fill_steps=settings.n_fill_steps if weight else 0,
            dropout=chosen["dropout"],
            input_dropout=chosen["input_dropout"],
            initial_scale=(1 if n_visible >= WIDE else 2.5) / np.sqrt(n_visible),
            self_training=0.0
            if all_labelled or not isinstance(self._target, Classes)
            else self.self_training,
        )

    def _logits(self, X: Data) -> Array:
        return self._infer(Quantity.LOGITS, X, dtype=np.float64)


def classifies(estimator: Any) -> bool:
    return estimator._may_classify()


class Classifying(Supervised):
    class_weight: Any
    _target_types: ClassVar[tuple[type, ...]] = (Classes,)

    def _may_classify(self) -> bool:
        return True

    @property
    def classes_(self) -> Array:
        check_is_fitted(self)
        return self._target.values

    def _learn_target(self, y: Data, classes: Data = None) -> None:
        self._target = Classes.learn(y if classes is None else classes, self.semi_supervised)
        if self._target.n_outputs < 2:
            raise ValueError(
                "y has only one class, and a classifier needs two. In partial_fit, pass `classes`."
            )

    def _row_weights(self, targets: Array | None, weights: Array | None) -> Array | None:
        if self.class_weight is None:
            return weights
        if not isinstance(self._target, Classes):
            raise ValueError("class_weight applies to classification only.")
        assert targets is not None
        labelled = ~np.isnan(targets[:, 0])
        codes = targets[labelled, 0].astype(int)
        weights = np.ones(len(targets)) if weights is None else weights.copy()
        classes, by_class = self._target.values, np.ones(self._target.n_outputs)
        seen = np.unique(codes) if self.class_weight == "balanced" else np.arange(len(classes))
        by_class[seen] = compute_class_weight(
            self.class_weight, classes=classes[seen], y=classes[codes]
        )
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise ValueError("class_weight must be finite and not negative.")
        weights[labelled] *= by_class[codes]
        return weights

    def predict(self, X: Data) -> Array:
        """The most probable class of each row."""
        logits = self._logits(X)
        return self._target.values[logits.argmax(axis=1)]

    @available_if(classifies)
    def predict_proba(self, X: Data) -> Array:
        """p(y | v), of shape (n_samples, n_classes)."""
        shares = self._infer(Quantity.LOGITS, X)
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(shares, out=shares)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @available_if(classifies)
    def predict_log_proba(self, X: Data) -> Array:
        """log p(y | v), of shape (n_samples, n_classes)."""
        return log_softmax(self._logits(X), axis=1)
