from dataclasses import dataclass, field

from sklearn.utils.validation import check_is_fitted

from fastrbm._base import BaseRBM
from fastrbm._typing import Array


@dataclass(eq=False, repr=False, kw_only=True)
class RBM(BaseRBM):
    """An unsupervised restricted Boltzmann machine.

    It takes the place of scikit-learn's `BernoulliRBM`, and also models real and
    categorical columns and missing cells. The parameters are listed in docs/api.md.
    """

    n_components: int | str = field(default=256, kw_only=False)

    @property
    def h_samples_(self) -> Array:
        """The hidden states of the persistent chains."""
        check_is_fitted(self)
        if self._state.chains is None:
            raise AttributeError("sampler='cd' keeps no chains.")
        return self._state.chains
