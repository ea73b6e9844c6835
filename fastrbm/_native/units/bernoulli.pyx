"""Binary units. A value between 0 and 1 is read as a probability."""

from fastrbm._native.kernels cimport kernels
from fastrbm._native.network cimport Network
from fastrbm._native.units.base cimport Activation, Probe, Unit, log_add, log_gain

from scipy.special import logit


cdef class Bernoulli(Unit):
    @staticmethod
    def base_bias(mean, n_rows):
        return logit((mean * n_rows + 0.5) / (n_rows + 1))

    @staticmethod
    def n_states(sizes):
        return 2

    cdef void activate(self, const Activation* row) noexcept nogil:
        cdef int first = self.first, n = self.stop - self.first
        kernels.sigmoid(row.field + first, 1, row.mean + first, n)
        if row.draw != NULL:
            kernels.threshold(row.mean + first, row.key, row.draw + first, n)

    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil:
        if self.contiguous:
            return kernels.softplus_sum(field + self.first, 1, NULL, 0, NULL, self.n_columns)
        cdef double total = 0
        cdef int column
        for column in range(self.n_columns):
            total += log_add(0, field[self.starts[column]])
        return total

    cdef double log_conditional(self, Network net, const Probe* probe, int column) noexcept nogil:
        # The odds of v against 1 - v, as in scikit-learn's BernoulliRBM.
        cdef int unit = self.starts[column]
        return -log_add(0, log_gain(net, probe, unit, 1 - 2 * probe.units[unit]))
