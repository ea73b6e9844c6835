from fastrbm._model import Model
from fastrbm._native.chunks import Chunks
from fastrbm._native.source import Source
from fastrbm._typing import Array

class Sampler(Chunks):
    swaps: Array
    def __init__(
        self,
        model: Model,
        starts: Array,
        start_numbers: Array,
        targets: Array | None,
        strength: float,
        n_steps: int,
        n_temperatures: int,
        draw: bool,
        seed: int,
        n_threads: int,
    ) -> None: ...

class Resampler(Chunks):
    def __init__(
        self,
        model: Model,
        source: Source,
        clamp: bool,
        n_steps: int,
        n_averaged: int,
        seed: int,
        n_threads: int,
    ) -> None: ...

class Annealer(Chunks):
    def __init__(
        self,
        model: Model,
        source: Source | None,
        n_rows: int,
        betas: Array,
        seed: int,
        n_threads: int,
    ) -> None: ...
