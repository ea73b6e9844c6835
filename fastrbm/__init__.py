"""Supervised restricted Boltzmann machines on a Cython/C core."""

from importlib.util import find_spec

# With no compiled module beside kernels.pyx, the imports below would fail obscurely.
if find_spec("fastrbm._native.kernels") is None:
    raise ImportError(
        "This copy of fastrbm is a source checkout that has not been compiled. Run "
        "`pip install -e .` in it, or import an installed copy from another folder."
    )

from fastrbm._class_rbm import ClassRBM
from fastrbm._config import __version__, show_config
from fastrbm._container import ModelFileError
from fastrbm._divergence import DivergenceError
from fastrbm._graph_rbm import SLRBM, GraphRBM
from fastrbm._model_file import load
from fastrbm._rbm import RBM
from fastrbm._srbm import SRBM, SRBMClassifier, SRBMRegressor

__all__ = [
    "RBM",
    "SLRBM",
    "SRBM",
    "ClassRBM",
    "DivergenceError",
    "GraphRBM",
    "ModelFileError",
    "SRBMClassifier",
    "SRBMRegressor",
    "__version__",
    "load",
    "show_config",
]
