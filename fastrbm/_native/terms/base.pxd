from libc.stdint cimport uint64_t

from fastrbm._native.batch cimport Batch
from fastrbm._native.machine cimport Machine
from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network
from fastrbm._native.team cimport Span, Worker


# One training step's rows, which follow one another in the batch.
cdef struct Step:
    uint64_t key
    Span negative    # the model's own rows
    Span positive    # data for log p(v) or log p(v, y)
    Span supervised  # data for log p(y | v), after input dropout
    const float* negative_bias  # see Chain.bias


cdef class Term(Owner):
    cdef Machine machine
    cdef Batch batch
    cdef Network net, gradient

    cdef int bind(self, Machine machine, Network gradient, int n_negative) except -1
    cdef void add(self, Step* step, Worker* worker) noexcept nogil
