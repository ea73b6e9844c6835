from threadpoolctl import threadpool_info

from fastrbm._native import kernels
from fastrbm._native.team import has_openmp
from fastrbm._resources import max_threads

__version__ = "0.1.0"


def show_config() -> None:
    """Print the instruction set, OpenMP, BLAS and threads in use."""
    blas = {
        f"{library['internal_api']} {library['version']} ({library['num_threads']} threads)"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    print(f"fastrbm {__version__}")
    print(f"instruction set: {kernels.selected()} (available: {', '.join(kernels.supported())})")
    print(f"OpenMP: {'yes' if has_openmp() else 'no, so every job takes one thread'}")
    print(f"BLAS: {', '.join(sorted(blas)) or 'not reported'}")
    print(f"threads: {max_threads(None)}")
