from fastrbm._native.heads.base import Head
from fastrbm._native.outcomes.base import Outcome

class Directed(Head):
    def __init__(
        self, outcome: Outcome, inference: str, tolerance: float, n_sweeps: int
    ) -> None: ...
