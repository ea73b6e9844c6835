from fastrbm._native.outcomes.base import Outcome

class Head:
    def __init__(self, outcome: Outcome | None = None) -> None: ...
