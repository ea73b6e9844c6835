"""log p(y | v), as the model predicts it."""

from fastrbm._native.team cimport Span, Worker, claim_rows
from fastrbm._native.terms.base cimport Step, Term


cdef class Discriminative(Term):
    cdef float dropout

    def __init__(self, float dropout):
        self.dropout = dropout

    cdef void add(self, Step* step, Worker* worker) noexcept nogil:
        cdef Span rows
        while claim_rows(worker, step.supervised, &rows):
            self.machine.head.discriminate(rows, self.dropout, step.key, worker)
        self.machine.head.add_discriminative_gradient(step.supervised, self.gradient, worker)
