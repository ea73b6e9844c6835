from fastrbm._typing import Array

class Network:
    values: Array
    n_visible: int
    n_hidden: int
    n_outputs: int
    packed: bool
    n_weights: int
    n_trained: int
    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        n_outputs: int,
        packed: bool = False,
        values: Array | None = None,
    ) -> None: ...
    def __getitem__(self, name: str) -> Array: ...
    def section(self, name: str) -> slice: ...
    def randomise(self, seed: int, deviation: float) -> None: ...
    def panels(self) -> Array: ...
    def copy(self, packed: bool = False) -> Network: ...
