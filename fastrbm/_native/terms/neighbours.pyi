from fastrbm._native.terms.base import Term
from fastrbm._typing import Array, Matrix

class Neighbours(Term):
    def __init__(self, weight: float, literal: bool, graph: Matrix, means: Array) -> None: ...
