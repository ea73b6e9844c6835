from fastrbm._native.terms.base import Term
from fastrbm._typing import Array

class Generative(Term):
    swaps: Array
    def __init__(
        self, chains: Array | None, n_steps: int, n_temperatures: int, restart_rate: float
    ) -> None: ...
