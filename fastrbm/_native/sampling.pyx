"""Markov chains on a fitted model: new rows, imputations and annealed importance sampling."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from fastrbm._native.batch cimport Chain
from fastrbm._native.chunks cimport Chunks
from fastrbm._native.kernels cimport kernels, subkey
from fastrbm._native.machine cimport advance, free_chain
from fastrbm._native.rows cimport list_row, row_of
from fastrbm._native.source cimport Source
from fastrbm._native.team cimport Span, Worker

import numpy as np


cdef class Chains(Chunks):
    cdef uint64_t seed

    cdef int prepare_chains(self, model, Source source, int64_t n_rows, int n_steps, uint64_t seed,
                            int n_threads, int n_copies) except -1:
        self.prepare(model, source, n_rows, n_threads, n_copies)
        self.seed = seed
        if n_steps > 2:
            self.machine.products.prepare_chains(source is None and not self.machine.layer.has_variance)
        return 0

    cdef Chain start(self, int64_t first, Span rows) noexcept nogil:
        """Ties each row's random numbers to its number, not to its place in the batch."""
        cdef int i, n = (rows.stop - rows.first) // self.n_copies
        for i in range(rows.stop - rows.first):
            self.batch.info[rows.first + i].identity = (first + i % n) * self.n_copies + i // n
        return free_chain(rows, self.seed)

    cdef void set_beta(self, Span rows, float beta) noexcept nogil:
        cdef int row
        for row in range(rows.first, rows.stop):
            self.batch.info[row].beta = beta


cdef class Sampler(Chains):
    """New rows. Chain i starts from hidden units drawn with the probabilities
    `starts[start_numbers[i]]`."""

    cdef const float* starts
    cdef const int64_t* start_numbers
    cdef const float* targets
    cdef readonly object swaps
    cdef int64_t* swap_counts
    cdef int n_steps
    cdef float strength
    cdef bint draw

    def __init__(self, model, starts, start_numbers, targets, float strength, int n_steps,
                 int n_temperatures, bint draw, uint64_t seed, int n_threads):
        self.n_steps, self.draw = n_steps, draw
        self.prepare_chains(model, None, len(start_numbers), self.n_steps, seed, n_threads, n_temperatures)
        self.starts = <float*>self.borrow(starts, "f", (start_numbers.max() + 1) * self.batch.net.width)
        self.start_numbers = <int64_t*>self.borrow(start_numbers, "q", self.n_rows)
        self.swaps = np.zeros(self.n_rows, np.int64)
        self.swap_counts = <int64_t*>self.borrow(self.swaps, "q", self.n_rows, True)
        if targets is not None:
            self.targets = <float*>self.borrow(targets, "f", self.n_rows * self.batch.n_targets)
            self.strength = strength
            self.head.prepare_sweeps()
        self.write_to(np.empty((self.n_rows, self.batch.net.n_visible), np.float32))

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        cdef Chain chain = self.start(first, rows)
        cdef int row, i, _, n = (rows.stop - rows.first) // self.n_copies
        cdef int64_t number
        chain.strength = self.strength
        self.machine.set_ladder(rows, self.n_copies)
        for row in range(rows.first, rows.stop):
            number = first + (row - rows.first) % n
            kernels.threshold(self.starts + self.start_numbers[number] * self.batch.net.width,
                              subkey(~self.seed, self.batch.info[row].identity),
                              row_of(&self.batch.hidden, row), self.batch.net.n_hidden)
            list_row(&self.batch.hidden, row)
            for i in range(self.batch.n_targets):
                self.batch.target(row)[i] = (
                    NAN if self.targets == NULL else self.targets[number * self.batch.n_targets + i]
                )
        for _ in range(self.n_steps):
            if self.interrupted(worker):
                return
            self.machine.step(&chain, worker)
            self.machine.swap(&chain, self.n_copies, self.swap_counts + first, worker)
        chain.rows.first, chain.draw = rows.stop - n, self.draw
        advance(&chain)
        self.machine.update_visible(&chain, worker)
        for i in range(n):
            self.write(first + i, row_of(&self.batch.visible, chain.rows.first + i), 1)


cdef class Resampler(Chains):
    """Chains that start from given rows, and redraw either their gaps or all of them.

    Gives the last draw, or the mean over `n_averaged` more steps.
    """

    cdef int n_steps, n_averaged
    cdef bint clamp
    cdef float* mean_sum

    def __init__(self, model, Source source, bint clamp, int n_steps, int n_averaged, uint64_t seed,
                 int n_threads):
        self.prepare_chains(model, source, source.n_rows, n_steps + n_averaged, seed, n_threads, 1)
        self.clamp, self.n_steps, self.n_averaged = clamp, n_steps, n_averaged
        if source.n_targets:
            self.head.prepare_sweeps()
        if n_averaged:
            self.mean_sum = self.floats(self.batch.capacity * self.batch.visible.stride)
        self.write_to(np.empty((self.n_rows, self.batch.net.n_visible), np.float32))

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        cdef Chain chain = self.start(first, rows)
        cdef Py_ssize_t stride = self.batch.visible.stride
        cdef int number, row
        chain.clamp, chain.strength, chain.fresh = self.clamp, self.source.n_targets > 0, True
        self.load(first, rows, worker)
        for number in range(self.n_steps + self.n_averaged):
            if self.interrupted(worker):
                return
            if number == self.n_steps:
                chain.mean_sum = self.mean_sum
                memset(self.mean_sum + rows.first * stride, 0, (rows.stop - rows.first) * stride * sizeof(float))
            self.machine.step_from_visible(&chain, worker)
        for row in range(rows.first, rows.stop):
            if self.n_averaged:
                self.write(first + row - rows.first, self.mean_sum + row * stride, 1.0 / self.n_averaged)
            else:
                self.write(first + row - rows.first, row_of(&self.batch.visible, row), 1)


cdef class Annealer(Chains):
    """Annealed importance sampling along `betas`.

    From the base model (no source, betas from 0 to 1), each result estimates log Z,
    too low on average. From data (betas from 1 to 0) it is too high on average.
    """

    cdef const float* betas
    cdef int n_betas

    def __init__(self, model, Source source, int64_t n_rows, betas, uint64_t seed, int n_threads):
        self.n_betas = len(betas)
        self.prepare_chains(model, source, n_rows, self.n_betas, seed, n_threads, 1)
        self.betas = <float*>self.borrow(betas, "f", self.n_betas)
        self.write_to(np.zeros(n_rows))

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        cdef Chain chain = self.start(first, rows)
        cdef double* totals = <double*>self.out + first
        cdef double change, log_base
        cdef float before, after
        cdef int number, row
        chain.fresh = True
        self.set_beta(rows, self.betas[0])
        if self.source is None:
            self.machine.update_visible(&chain, worker)
        else:
            self.load(first, rows, worker)
        for number in range(1, self.n_betas):
            if self.interrupted(worker):
                return
            before, after = self.betas[number - 1], self.betas[number]
            self.machine.products.up(rows, NULL, False, worker)
            for row in range(rows.first, rows.stop):
                # log p*_after(v) - log p*_before(v)
                change = (
                    (after - before) * (self.machine.layer.log_weight(row, False)
                                        - self.machine.layer.log_weight(row, True))
                    + self.head.log_mass(row, after, worker) - self.head.log_mass(row, before, worker)
                )
                totals[row - rows.first] += change if self.source is None else -change
            self.set_beta(rows, after)
            advance(&chain)
            self.machine.activate_hidden(&chain, worker)
            self.machine.update_visible(&chain, worker)
        log_base = self.head.log_mass(rows.first, 0, worker) + self.machine.layer.log_normaliser(
            self.batch.net.base_bias, self.machine.layer.base_precision
        )
        for row in range(rows.stop - rows.first):
            totals[row] += log_base
