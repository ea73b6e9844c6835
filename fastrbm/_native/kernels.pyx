"""Choice of the instruction set, once, at import."""

import os


def supported():
    """The instruction sets that this build can run here, fastest first."""
    names = []
    while fastrbm_kernels(len(names)) != NULL:
        names.append(fastrbm_kernels(len(names)).name.decode())
    return names


def selected():
    return kernels.name.decode()


requested = os.environ.get("FASTRBM_ISA", "").lower() or supported()[0]
if requested not in supported():
    raise ImportError(f"FASTRBM_ISA is {requested!r}, but this machine runs only {supported()}.")
kernels = fastrbm_kernels(supported().index(requested))
