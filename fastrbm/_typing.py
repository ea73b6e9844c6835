from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a checked array or CSR matrix
Data: TypeAlias = Any  # whatever the user passes
