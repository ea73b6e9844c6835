from fastrbm._native.network import Network
from fastrbm._native.terms.base import Term

class Signed(Term):
    def __init__(
        self, weight: float, literal: bool, centres: Network, sharpness: float
    ) -> None: ...
