from libc.stdint cimport int64_t, uint32_t, uint64_t

from fastrbm._native.kernels cimport SWEEP_ROWS, ceil_div
from fastrbm._native.memory cimport Owner


cdef extern from "team.h" nogil:
    ctypedef struct Counter:
        pass

    ctypedef struct Worker:
        int index, size, n_visited, n_taken
        uint32_t phase
        uint64_t n_past
        Counter* board

    bint claim(Worker* worker, int n_tasks, int* task)


cdef struct Span:
    int first, stop


cdef class Job(Owner):
    cdef double last_check
    cdef object interruption
    cdef bint cancelled

    cdef void work(self, Worker* worker) noexcept nogil
    cdef bint interrupted(self, Worker* worker) noexcept nogil
    cdef int launch(self, int n_threads) except -1


cdef inline Worker new_worker(int index, int size, Counter* board) noexcept nogil:
    return Worker(index, size, 0, 0, 0, 0, board)


cdef inline Span part(Span rows, int n_parts, int number) noexcept nogil:
    cdef int64_t n = rows.stop - rows.first
    return Span(rows.first + n * number // n_parts, rows.first + n * (number + 1) // n_parts)


cdef inline bint claim_rows(Worker* worker, Span rows, Span* out) noexcept nogil:
    """Like `claim`, for groups of at most SWEEP_ROWS rows."""
    cdef int task, n = rows.stop - rows.first
    cdef int size = max(1, min(<int>SWEEP_ROWS, ceil_div(n, worker.size)))
    if not claim(worker, ceil_div(n, size), &task):
        return False
    out.first = rows.first + task * size
    out.stop = min(out.first + size, rows.stop)
    return True
