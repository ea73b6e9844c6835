"""How many threads and how much memory a job may take."""

import os
from functools import cache

import joblib

from fastrbm._native.team import has_openmp

WORK_PER_THREAD = 600_000  # multiply-adds that repay handing work over

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@cache
def _usable_cores() -> int:
    return joblib.cpu_count()


def max_threads(n_jobs: int | None) -> int:
    # libgomp hangs in a forked child whose parent has run a team.
    if _forked or not has_openmp():
        return 1
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(int(limit), _usable_cores())) if limit.isdigit() else _usable_cores()


def threads_for(work: float, n_jobs: int | None) -> int:
    """Threads for a job, or a training step, of `work` multiply-adds."""
    return max(1, min(max_threads(n_jobs), int(work // WORK_PER_THREAD)))


def require_memory(n_bytes: float, what: str) -> None:
    if not hasattr(os, "sysconf"):
        return
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB; this machine has {total / 2**30:,.1f} GiB."
        )
