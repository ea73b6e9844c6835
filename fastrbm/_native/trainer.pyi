from fastrbm._model import Model
from fastrbm._native.source import Source
from fastrbm._native.terms.base import Term
from fastrbm._native.updater import Mode
from fastrbm._training import Settings
from fastrbm._typing import Array

class Trainer:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        terms: list[Term],
        moments: list[Array],
        lists_only: bool,
        n_threads: int,
    ) -> None: ...
    @property
    def gradient(self) -> Array: ...
    def run(
        self,
        source: Source,
        has_gaps: bool,
        positive: Array,
        supervised: Array,
        rates: Array,
        seed: int,
        first_step: int,
        totals: Array,
        mode: Mode,
        n_threads: int,
    ) -> None: ...
