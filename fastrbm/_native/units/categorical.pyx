"""One-hot groups of units, each with a softmax."""

from libc.math cimport INFINITY

from fastrbm._native.kernels cimport kernels, uniform_at
from fastrbm._native.network cimport Network
from fastrbm._native.units.base cimport Activation, Probe, Unit, log_add, log_gain

import numpy as np


cdef class Categorical(Unit):
    @staticmethod
    def base_bias(mean, n_rows):
        return np.log((mean * n_rows + 0.5) / (n_rows + 1))

    @staticmethod
    def n_states(sizes):
        return sizes

    cdef void activate(self, const Activation* row) noexcept nogil:
        cdef const float* field = row.field
        cdef float* mean = row.mean
        cdef float* draw = row.draw
        cdef int column, i, first, stop, chosen
        cdef float top, total, remaining
        for column in range(self.n_columns):
            first, stop = self.starts[column], self.starts[column] + self.sizes[column]
            top = field[first]
            for i in range(first + 1, stop):
                top = max(top, field[i])
            for i in range(first, stop):
                mean[i] = field[i] - top
        kernels.exp(mean + self.first, 1, mean + self.first, self.stop - self.first)
        for column in range(self.n_columns):
            first, stop = self.starts[column], self.starts[column] + self.sizes[column]
            total = 0
            for i in range(first, stop):
                total += mean[i]
            total = <float>1 / total
            remaining, chosen = uniform_at(row.key, column), first
            for i in range(first, stop):
                mean[i] *= total
                remaining -= mean[i]
                chosen += remaining >= 0
            if draw != NULL:
                chosen = min(chosen, stop - 1)
                for i in range(first, stop):
                    draw[i] = i == chosen

    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil:
        cdef double total = 0, group
        cdef int column, i
        for column in range(self.n_columns):
            group = -INFINITY
            for i in range(self.starts[column], self.starts[column] + self.sizes[column]):
                group = log_add(group, field[i])
            total += group
        return total

    cdef double log_conditional(self, Network net, const Probe* probe, int column) noexcept nogil:
        cdef int i, first = self.starts[column], stop = first + self.sizes[column], current = first
        for i in range(first, stop):
            if probe.units[i] > probe.units[current]:
                current = i
        # Take the current level out, then try each in its place.
        cdef Probe without = probe[0]
        kernels.blend(probe.field, 1, net.line(0, current), -1, probe.scratch, net.n_hidden)
        without.field = probe.scratch
        cdef double total = 0
        for i in range(first, stop):
            if i != current:
                total = log_add(total, log_gain(net, &without, i, 1) - net.visible_bias[current])
        return -total
