"""The one OpenMP region: every thread runs a job's `work`, and shares out its tasks."""

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport parallel, threadid
from libc.stdint cimport uint64_t


cdef extern from "team.h" nogil:
    bint HAS_OPENMP
    uint64_t FLUSH_DENORMALS
    uint64_t read_float_mode()
    void write_float_mode(uint64_t mode)
    double seconds()


def has_openmp():
    return HAS_OPENMP


cdef void join(Job job, int index, int size, Counter* board) noexcept nogil:
    cdef Worker worker = new_worker(index, size, board)
    # Denormals would slow the late epochs of a long fit many times over.
    cdef uint64_t mode = read_float_mode()
    write_float_mode(mode | FLUSH_DENORMALS)
    job.work(&worker)
    write_float_mode(mode)


cdef class Job(Owner):
    cdef void work(self, Worker* worker) noexcept nogil:
        pass

    cdef bint interrupted(self, Worker* worker) noexcept nogil:
        """Lets Python's signal handlers run ten times a second."""
        if worker.index == 0 and not self.cancelled and seconds() - self.last_check > 0.1:
            self.last_check = seconds()
            with gil:
                try:
                    PyErr_CheckSignals()
                except BaseException as error:
                    self.interruption = error
                    self.cancelled = True
        return self.cancelled

    cdef int launch(self, int n_threads) except -1:
        cdef Owner memory = Owner()
        cdef Counter* board = <Counter*>memory.allocate((n_threads + 1) * sizeof(Counter))
        self.last_check = seconds()
        with nogil:
            if n_threads == 1 or not HAS_OPENMP:
                join(self, 0, 1, board)
            else:
                with parallel(num_threads=n_threads):
                    join(self, threadid(), n_threads, board)
        if self.cancelled:
            raise self.interruption
        return 0
