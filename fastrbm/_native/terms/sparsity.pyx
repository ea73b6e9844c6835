"""Pulls each hidden unit's running mean toward a target, through its bias."""

from fastrbm._native.team cimport Worker, claim
from fastrbm._native.terms.base cimport Step, Term


cdef class Sparsity(Term):
    cdef float target, weight

    def __init__(self, float target, float weight):
        self.target, self.weight = target, weight

    cdef void add(self, Step* step, Worker* worker) noexcept nogil:
        cdef float* gradient = self.gradient.hidden_bias
        cdef int task, k
        while claim(worker, 1, &task):
            for k in range(self.net.n_hidden):
                gradient[k] += self.weight * (self.target - self.net.hidden_mean[k])
