"""Deterministic functions of each row."""

from libc.math cimport isnan
from libc.stdint cimport int64_t

from fastrbm._native.batch cimport Chain
from fastrbm._native.chunks cimport Chunks
from fastrbm._native.kernels cimport Entry, dot
from fastrbm._native.machine cimport free_chain
from fastrbm._native.rows cimport Rows, list_row, row_of
from fastrbm._native.source cimport Source
from fastrbm._native.team cimport Span, Worker, claim_rows

import numpy as np

cpdef enum Quantity:
    UNITS           # the encoded row, with its gaps filled
    RECONSTRUCTION  # E[v | E[h | v]]
    HIDDEN          # E[h | v]
    POSTERIOR       # E[h | v, y]
    LOGITS          # of p(y | v)
    LOG_WEIGHT      # log p(v) + log Z
    LOG_PREDICTIVE  # log p(y | v)
    PSEUDO_LIKELIHOOD


cdef class Inference(Chunks):
    cdef Quantity quantity
    cdef int n_fill_steps

    def __init__(self, model, Source source, Quantity quantity, dtype, int n_threads):
        self.prepare(model, source, source.n_rows, n_threads)
        self.quantity, self.n_fill_steps = quantity, model.n_fill_steps
        if quantity in (UNITS, RECONSTRUCTION):
            self.write_to(np.empty((self.n_rows, self.batch.net.n_visible), dtype))
        elif quantity in (HIDDEN, POSTERIOR):
            self.write_to(np.empty((self.n_rows, self.batch.net.n_hidden), dtype))
        elif quantity == LOGITS:
            self.write_to(np.empty((self.n_rows, self.batch.net.n_outputs), dtype))
        else:
            self.write_to(np.empty(self.n_rows))
        if quantity == POSTERIOR:
            self.head.prepare_posterior()
        # Every row draws the same numbers, so that its place makes no difference.
        for row in range(self.batch.capacity):
            self.batch.info[row].identity = 0

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        cdef Chain chain = free_chain(rows, 0)
        cdef Span some
        cdef int row
        chain.draw = False
        if self.load(first, rows, worker):
            self.machine.fill_gaps(chain, self.n_fill_steps, worker)
        if self.quantity == RECONSTRUCTION:
            self.machine.update_hidden(&chain, False, worker)
            self.machine.update_visible(&chain, worker)
        elif self.quantity != UNITS:
            self.machine.products.up(rows, NULL, False, worker)
        while claim_rows(worker, rows, &some):
            if self.quantity == HIDDEN:
                self.head.hidden_means(some, worker)
            elif self.quantity == POSTERIOR:
                self.head.posterior(some, 0, worker)
            elif self.quantity == LOGITS:
                self.head.predict(some, worker)
            for row in range(some.first, some.stop):
                if not self.interrupted_in_slow_work(worker):
                    self.emit(first + row - rows.first, row, worker)

    cdef inline bint interrupted_in_slow_work(self, Worker* worker) noexcept nogil:
        return self.quantity >= LOG_PREDICTIVE and self.interrupted(worker)

    cdef void emit(self, int64_t number, int row, Worker* worker) noexcept nogil:
        cdef double* scalars = <double*>self.out
        if self.quantity in (UNITS, RECONSTRUCTION):
            self.write(number, row_of(&self.batch.visible, row), 1)
        elif self.quantity in (HIDDEN, POSTERIOR):
            self.write(number, self.batch.mean(row), 1)
        elif self.quantity == LOGITS:
            self.write(number, self.head.logits + row * self.head.stride, 1)
        elif self.quantity == LOG_WEIGHT:
            scalars[number] = self.machine.layer.log_weight(row, False) + self.head.log_mass(row, 1, worker)
        elif self.quantity == LOG_PREDICTIVE:
            scalars[number] = self.head.log_predictive(row, worker)
        else:
            self.head.absorb_label(row, worker)
            scalars[number] = self.machine.layer.pseudo_likelihood(row, worker)


cdef class UnitSums(Chunks):
    """Per visible unit, the sum and the count of its observed values. One thread keeps the order fixed."""

    cdef double* sums

    def __init__(self, model, Source source):
        self.prepare(model, source, source.n_rows, 1)
        self.result = np.zeros((2, self.batch.net.n_visible))
        self.result[1] = self.n_rows
        self.sums = <double*>self.borrow(self.result, "d", self.result.size, True)

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        cdef const Rows* visible = &self.batch.visible
        cdef const Entry* entries
        cdef const float* units
        cdef int row, i, n = visible.n_columns
        self.load(first, rows, worker)
        for row in range(rows.first, rows.stop):
            if visible.has_dense:
                units = row_of(visible, row)
                for i in range(n):
                    self.sums[i] += units[i]
            else:
                entries = visible.entries + row * visible.entry_stride
                for i in range(visible.marks[(row + 1) * visible.mark_stride - 1]):
                    self.sums[entries[i].index] += entries[i].value
            for i in range(n if self.batch.info[row].has_gaps else 0):
                self.sums[n + i] -= isnan(self.batch.observed[row * visible.stride + i]) != 0


cdef class HiddenWeights(Chunks):
    """log p(h) + log Z for every hidden state, whose bits are its row number."""

    def __init__(self, model, int n_threads):
        self.prepare(model, None, 1 << model.network.n_hidden, n_threads)
        self.write_to(np.empty(self.n_rows))

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        cdef int row, k
        for row in range(rows.first, rows.stop):
            for k in range(self.batch.net.n_hidden):
                row_of(&self.batch.hidden, row)[k] = (first + row - rows.first) >> k & 1
            list_row(&self.batch.hidden, row)
        self.machine.products.down(rows, False, worker)
        for row in range(rows.first, rows.stop):
            (<double*>self.out)[first + row - rows.first] = (
                self.machine.layer.log_normaliser(self.machine.products.visible_field(row),
                                                  self.machine.layer.precision)
                + dot(row_of(&self.batch.hidden, row), self.batch.net.hidden_bias, self.batch.net.width)
                + self.head.log_mass_given_hidden(row)
            )
