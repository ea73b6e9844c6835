"""Real targets: y_c is N(z_c, sigma_c^2)."""

from libc.math cimport M_PI, log
from libc.string cimport memcpy

from fastrbm._native.kernels cimport Sweep, kernels
from fastrbm._native.network cimport Network
from fastrbm._native.outcomes.base cimport Expansion, Outcome

cdef double LOG_TWO_PI = log(2 * M_PI)


cdef class Gaussian(Outcome):
    cdef float* precision

    cdef int bind(self, Network net) except -1:
        self.precision = self.floats(net.n_outputs)
        return Outcome.bind(self, net)

    cdef void refresh(self) noexcept nogil:
        kernels.exp(self.net.outcome_log_variance, -1, self.precision, self.n_outputs)

    cdef double expand(self, const float* logits, const float* target, Expansion out) noexcept nogil:
        cdef double total = 0
        cdef int c
        for c in range(self.n_outputs):
            out.residual[c] = (target[c] - logits[c]) * self.precision[c]
            out.diagonal[c], out.outer[c] = self.precision[c], 0
            total += (LOG_TWO_PI + self.net.outcome_log_variance[c]
                      + (target[c] - logits[c]) * out.residual[c])
        return -total / 2

    cdef void first_guess(self, const float* target, float* logits) noexcept nogil:
        # No residual: a small variance would make any other guess saturate the units.
        memcpy(logits, target, self.n_outputs * sizeof(float))

    cdef void variance_slope(self, Expansion at, const float* spread, float* out) noexcept nogil:
        cdef int c
        for c in range(self.n_outputs):
            out[c] = (at.residual[c] * at.residual[c] / self.precision[c] - 1) / 2
            if spread != NULL:
                out[c] += spread[c] * self.precision[c] / 2

    cdef void sweep(self, Sweep* sweep) noexcept nogil:
        sweep.precision = self.precision
        kernels.gaussian_sweep(sweep)
