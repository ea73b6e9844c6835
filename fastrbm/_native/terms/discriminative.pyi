from fastrbm._native.terms.base import Term

class Discriminative(Term):
    def __init__(self, dropout: float) -> None: ...
