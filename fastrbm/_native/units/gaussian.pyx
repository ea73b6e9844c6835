"""Real units: E = v^2 / (2 s^2) - v field, so v | h is N(s^2 field, s^2)."""

from libc.math cimport INFINITY, M_PI, log, sqrt, sqrtf

from fastrbm._native.kernels cimport kernels
from fastrbm._native.network cimport Network
from fastrbm._native.units.base cimport Activation, Probe, Unit, log_add, log_gain

# A conditional is a mixture of Gaussians of deviation s, and the trapezoid rule
# with steps of 1.25 s integrates each of them to within 1e-5.
cdef double STEP = 1.25
cdef double BULK = 3  # the columns are standardised, so their modes lie within this
cdef double NEGLIGIBLE = 12
cdef int MOST_STEPS = 400


cdef class Gaussian(Unit):
    def __cinit__(self):
        self.has_variance = True

    @staticmethod
    def base_bias(mean, n_rows):
        return mean

    @staticmethod
    def n_states(sizes):
        return INFINITY

    cdef void activate(self, const Activation* row) noexcept nogil:
        # Tempering moves the precision toward that of the base model, 1.
        cdef float beta = row.beta, rest = 1 - row.beta
        cdef const float* precision = row.precision
        cdef const float* field = row.field
        cdef float* mean = row.mean
        cdef float* draw = row.draw
        cdef int i
        for i in range(self.first, self.stop):
            mean[i] = field[i] / (rest + beta * precision[i])
        if draw != NULL:
            kernels.normal(row.key, draw + self.first, self.stop - self.first)
            for i in range(self.first, self.stop):
                draw[i] = mean[i] + draw[i] / sqrtf(rest + beta * precision[i])

    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil:
        cdef double total = 0
        cdef int column, i
        for column in range(self.n_columns):
            i = self.starts[column]
            total += <double>field[i] * field[i] / precision[i] + log(2 * M_PI / precision[i])
        return total / 2

    cdef double energy(self, const float* units, const float* precision) noexcept nogil:
        cdef double total = 0
        cdef int column, i
        for column in range(self.n_columns):
            i = self.starts[column]
            total += units[i] * units[i] * precision[i]
        return total / 2

    cdef double log_conditional(self, Network net, const Probe* probe, int column) noexcept nogil:
        cdef int unit = self.starts[column], direction, number
        cdef double value = probe.units[unit], precision = probe.precision[unit]
        cdef double step = STEP / sqrt(precision), total = -INFINITY, point, term
        for direction in range(-1, 2, 2):
            for number in range(MOST_STEPS):
                point = direction * (number + 0.5) * step
                term = (log_gain(net, probe, unit, point - value)
                        - precision * (point * point - value * value) / 2)
                total = log_add(total, term)
                if number * step > BULK and term < total - NEGLIGIBLE:
                    break
        return -total - log(step)
