"""log p(v, y): the data's statistics less the model's, by CD, PCD or parallel tempering."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastrbm._native.batch cimport HIDDEN_DRAWS, RESTART_DRAWS, Chain
from fastrbm._native.kernels cimport kernels, scale, uniform_at
from fastrbm._native.machine cimport Machine, free_chain
from fastrbm._native.network cimport Network
from fastrbm._native.rows cimport list_row, row_of
from fastrbm._native.team cimport Span, Worker, claim_rows
from fastrbm._native.terms.base cimport Step, Term

import numpy as np


cdef class Generative(Term):
    """`chains` holds the hidden states of persistent chains, hottest first; None means CD.

    In each step, a share `restart_rate` of the chains starts again from the data.
    """

    cdef object chains
    cdef float* states
    cdef readonly object swaps
    cdef int64_t* swap_counts
    cdef int n_steps, n_temperatures
    cdef float restart_rate

    def __init__(self, chains, int n_steps, int n_temperatures, float restart_rate):
        self.chains, self.n_steps, self.n_temperatures = chains, n_steps, n_temperatures
        self.restart_rate = 1 if chains is None else restart_rate

    cdef int bind(self, Machine machine, Network gradient, int n_negative) except -1:
        Term.bind(self, machine, gradient, n_negative)
        machine.head.prepare_posterior()
        self.swaps = np.zeros(n_negative, np.int64)
        self.swap_counts = <int64_t*>self.borrow(self.swaps, "q", n_negative, True)
        cdef Py_ssize_t row, n_hidden = self.net.n_hidden
        if self.chains is not None:
            self.states = <float*>self.borrow(self.chains, "f", n_negative * n_hidden, True)
            machine.set_ladder(Span(0, n_negative), self.n_temperatures)
            for row in range(n_negative):
                memcpy(row_of(&self.batch.hidden, row), self.states + row * n_hidden, 4 * n_hidden)
                list_row(&self.batch.hidden, row)
        return 0

    cdef void add(self, Step* step, Worker* worker) noexcept nogil:
        cdef Span rows
        cdef Py_ssize_t n_hidden = self.net.n_hidden
        cdef int row, twin, _, n_negative = step.negative.stop - step.negative.first
        cdef float weight = 0
        cdef Chain chain = free_chain(Span(0, step.negative.stop), step.key)
        if self.states == NULL:
            chain.rows, chain.bias = step.negative, step.negative_bias

        self.machine.head.refresh(worker)
        while claim_rows(worker, step.positive, &rows):
            self.machine.head.posterior(rows, step.key, worker)
            for row in range(rows.first, rows.stop):
                scale(self.batch.mean(row), self.batch.info[row].weight, self.batch.coefficient(row), n_hidden)
                twin = row - n_negative
                if twin < step.negative.stop and self.restart_rate > uniform_at(
                    self.batch.key(step.key, RESTART_DRAWS, twin), 0
                ):
                    self.batch.info[twin].weight = -self.batch.info[row].weight
                    kernels.threshold(self.batch.mean(row), self.batch.key(step.key, HIDDEN_DRAWS, twin),
                                      row_of(&self.batch.hidden, twin), n_hidden)
                    list_row(&self.batch.hidden, twin)

        for _ in range(self.n_steps):
            self.machine.step(&chain, worker)
            self.machine.swap(&chain, self.n_temperatures, self.swap_counts, worker)

        while claim_rows(worker, chain.rows, &rows):
            if self.states != NULL and weight == 0:
                for row in range(step.positive.first, step.positive.stop):
                    weight += self.batch.info[row].weight
            for row in range(rows.first, rows.stop):
                if self.states != NULL:
                    memcpy(self.states + row * n_hidden, row_of(&self.batch.hidden, row), 4 * n_hidden)
                    self.batch.info[row].weight = -weight / n_negative
                scale(self.batch.mean(row), self.batch.info[row].weight, self.batch.coefficient(row), n_hidden)
        self.machine.head.add_generative_gradient(step.positive, step.negative, self.gradient, worker)
