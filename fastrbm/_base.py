"""The base of all estimators, and the defaults that they share."""

from typing import Any, TypeVar

import numpy as np

from fastrbm._core import WIDE
from fastrbm._fitting import Fitting
from fastrbm._generation import Generation
from fastrbm._likelihood import Likelihood
from fastrbm._training import Settings

T = TypeVar("T")


def resolve(value: Any, automatic: T) -> T:
    return automatic if isinstance(value, str) and value == "auto" else value


class BaseRBM(Fitting, Generation, Likelihood):
    def _uses_adam(self) -> bool:
        # A bare learning rate means what it does in scikit-learn's BernoulliRBM.
        return resolve(self.optimizer, "adam" if self.learning_rate == "auto" else "sgd") == "adam"

    def _imitates_bernoulli_rbm(self) -> bool:
        return not self._uses_adam() and self.learning_rate != "auto"

    def _restart_rate(self, n_chains: int) -> float:
        """Chains stuck in the modes of well-separated data drive the weights up without bound.

        Restarts cure that. Wide data gets few, since long chains make its samples better;
        the fewer its chains, the further their shares stray from the data's.
        """
        if self.sampler != "auto" or self._imitates_bernoulli_rbm():
            return 0.0
        return 0.1 if self._encoding.n_visible < WIDE else min(0.1, 0.5 / n_chains)

    def _has_real_units(self) -> bool:
        return "gaussian" in self._encoding.members

    def _input_size(self) -> int:
        """Roughly in proportion to how far one step moves a hidden field."""
        return self._encoding.n_visible + 3 * int((self._encoding.kinds == "gaussian").sum())

    def _defaults(self, n_rows: int, streaming: bool) -> dict[str, Any]:
        """What "auto" means for log p(v) alone."""
        adam, plain = self._uses_adam(), self._imitates_bernoulli_rbm()
        adam_rate = min(0.012, 0.12 / np.sqrt(self._input_size()))
        batch_size = 10 if plain else 100 if streaming else int(np.clip(n_rows // 40, 16, 100))
        steps_per_epoch = -(-n_rows // resolve(self.batch_size, batch_size))
        return {
            "n_components": int(np.clip(16 * self._encoding.n_visible, 64, 256)),
            "batch_size": batch_size,
            "n_iter": 10 if plain else int(np.clip(4000 // steps_per_epoch, 20, 300)),
            "learning_rate": adam_rate if adam else 0.005 if self._has_real_units() else 0.1,
            "momentum": 0.8 if adam else 0.0,
            "schedule": "constant" if plain else "decay",
            "weight_decay": 0.025 if adam and self._encoding.n_visible < WIDE else 0.0,
            "centering": not plain,
        }

    def _resolved(self, n_rows: int, streaming: bool) -> dict[str, Any]:
        defaults = self._defaults(n_rows, streaming)
        if self._network is not None:
            defaults["n_components"] = self._network.n_hidden
        return {name: resolve(getattr(self, name), value) for name, value in defaults.items()}

    def _settings(self, n_rows: int, all_labelled: bool, streaming: bool) -> Settings:
        chosen = self._resolved(n_rows, streaming)
        batch_size = int(min(chosen["batch_size"], n_rows))
        n_chains = int(chosen["batch_size"]) if streaming else batch_size
        return Settings(
            n_components=int(chosen["n_components"]),
            n_epochs=int(chosen["n_iter"]),
            learning_rate=float(chosen["learning_rate"]),
            automatic_rate=self.learning_rate == "auto",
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
            restart_rate=self._restart_rate(n_chains),
            n_fill_steps=3,
            sparsity_target=self.sparsity_target,
            sparsity_weight=self.sparsity_weight,
            relative_rates={"visible_bias": 1, "hidden_bias": 1, "log_variance": 1},
        )
