from fastrbm._encoding import Encoding
from fastrbm._typing import Array, Matrix

class Source:
    n_rows: int
    n_visible: int
    n_targets: int
    lists_only: bool
    def __init__(
        self,
        X: Matrix,
        encoding: Encoding,
        targets: Array | None = None,
        weights: Array | None = None,
        lists_only: bool = False,
    ) -> None: ...
