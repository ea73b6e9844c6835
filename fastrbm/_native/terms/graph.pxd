from fastrbm._native.team cimport Span, Worker
from fastrbm._native.terms.base cimport Step, Term


cdef class Graph(Term):
    cdef float weight
    cdef bint literal
    cdef float* biases
    cdef float* degrees
    cdef float* sums

    cdef void gather(self, Step* step, Worker* worker) noexcept nogil
    cdef void remember(self, Step* step, Worker* worker) noexcept nogil

    cdef inline float* sum(self, int row) noexcept nogil:
        return self.sums + row * self.batch.hidden.stride
