from enum import IntEnum

from numpy.typing import DTypeLike

from fastrbm._model import Model
from fastrbm._native.chunks import Chunks
from fastrbm._native.source import Source

class Quantity(IntEnum):
    UNITS = 0
    RECONSTRUCTION = 1
    HIDDEN = 2
    POSTERIOR = 3
    LOGITS = 4
    LOG_WEIGHT = 5
    LOG_PREDICTIVE = 6
    PSEUDO_LIKELIHOOD = 7

class Inference(Chunks):
    def __init__(
        self, model: Model, source: Source, quantity: Quantity, dtype: DTypeLike, n_threads: int
    ) -> None: ...

class UnitSums(Chunks):
    def __init__(self, model: Model, source: Source) -> None: ...

class HiddenWeights(Chunks):
    def __init__(self, model: Model, n_threads: int) -> None: ...
