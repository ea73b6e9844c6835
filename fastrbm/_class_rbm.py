from dataclasses import dataclass
from typing import Any

from sklearn.base import ClassifierMixin

from fastrbm._native.heads.base import Head
from fastrbm._native.heads.joint import Joint
from fastrbm._native.outcomes.softmax import Softmax
from fastrbm._supervised import Classifying


@dataclass(eq=False, repr=False, kw_only=True)
class ClassRBM(ClassifierMixin, Classifying):
    """The classification RBM of Larochelle et al. (2012), with the exact p(y | v).

    The label is one more visible unit, tied to the hidden layer by `coef_`. The
    parameters are listed in docs/api.md.
    """

    class_weight: Any = None

    def _make_head(self) -> Head:
        return Joint(Softmax())
