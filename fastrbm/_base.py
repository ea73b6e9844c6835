"""The base of all estimators, and the defaults that they share."""

from typing import Any, TypeVar

import numpy as np

from fastrbm._fitting import Fitting
from fastrbm._generation import Generation
from fastrbm._likelihood import Likelihood
from fastrbm._training import Rows, Settings

T = TypeVar("T")


def resolve(value: Any, automatic: T) -> T:
    return automatic if isinstance(value, str) and value == "auto" else value


class BaseRBM(Fitting, Generation, Likelihood):
    def _uses_adam(self) -> bool:
        # A bare learning rate means what it does in scikit-learn's BernoulliRBM.
        return resolve(self.optimizer, "adam" if self.learning_rate == "auto" else "sgd") == "adam"

    def _defaults(self, n_rows: int, streaming: bool) -> dict[str, Any]:
        """What "auto" means for log p(v) alone."""
        adam = self._uses_adam()
        plain = not adam and self.learning_rate != "auto"
        real = "gaussian" in self._encoding.members
        batch_size = 10 if plain else 100 if streaming else int(np.clip(n_rows // 40, 16, 100))
        steps_per_epoch = -(-n_rows // resolve(self.batch_size, batch_size))
        return {
            "n_components": 256,
            "batch_size": batch_size,
            "n_iter": 10 if plain else int(np.clip(4000 // steps_per_epoch, 20, 300)),
            "learning_rate": 0.004 if adam else 0.005 if real else 0.1,
            "momentum": 0.9 if adam else 0.0,
            "schedule": "constant" if plain else "decay",
            "weight_decay": 0.0,
            "centering": not plain,
        }

    def _resolved(self, rows: Rows, streaming: bool) -> dict[str, Any]:
        defaults = self._defaults(rows.X.shape[0], streaming)
        if self._network is not None:
            defaults["n_components"] = self._network.n_hidden
        return {name: resolve(getattr(self, name), value) for name, value in defaults.items()}

    def _settings(self, rows: Rows, streaming: bool) -> Settings:
        chosen = self._resolved(rows, streaming)
        batch_size = int(min(chosen["batch_size"], rows.X.shape[0]))
        n_chains = int(chosen["batch_size"]) if streaming else batch_size
        return Settings(
            n_components=int(chosen["n_components"]),
            n_epochs=int(chosen["n_iter"]),
            learning_rate=float(chosen["learning_rate"]),
            decay=chosen["schedule"] == "decay",
            adam=self._uses_adam(),
            momentum=chosen["momentum"],
            weight_decay=chosen["weight_decay"],
            centering=bool(chosen["centering"]),
            shuffle=self.shuffle,
            n_positive=batch_size,
            n_supervised=0,
            generative_weight=1.0,
            n_chains=0 if self.sampler == "cd" else n_chains,
            n_temperatures=self.n_temperatures if self.sampler == "pt" else 1,
            n_gibbs_steps=self.n_gibbs_steps,
            n_fill_steps=3,
            sparsity_target=self.sparsity_target,
            sparsity_weight=self.sparsity_weight,
            relative_rates={"visible_bias": 1, "hidden_bias": 1, "log_variance": 1},
        )
