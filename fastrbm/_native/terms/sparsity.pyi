from fastrbm._native.terms.base import Term

class Sparsity(Term):
    def __init__(self, target: float, weight: float) -> None: ...
