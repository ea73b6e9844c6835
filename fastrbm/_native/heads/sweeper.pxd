from libc.stdint cimport uint64_t

from fastrbm._native.heads.base cimport Head
from fastrbm._native.memory cimport Owner
from fastrbm._native.team cimport Span, Worker


cdef class Sweeper(Owner):
    cdef Head head
    cdef float* raised
    cdef float* lowered
    cdef float* reach
    cdef float* scratch
    cdef Py_ssize_t scratch_stride

    cdef void refresh(self, int panel) noexcept nogil
    cdef void run(self, Span rows, float strength, uint64_t key, int n_sweeps, int burn_in,
                  Worker* worker) noexcept nogil
