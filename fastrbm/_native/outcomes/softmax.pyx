"""A class: log p(y | z) = z_y - logsumexp(z)."""

from libc.math cimport logf

from fastrbm._native.kernels cimport Sweep, kernels
from fastrbm._native.network cimport Network
from fastrbm._native.outcomes.base cimport Expansion, Outcome


cdef class Softmax(Outcome):
    cdef int bind(self, Network net) except -1:
        Outcome.bind(self, net)
        self.n_targets = 1
        return 0

    cdef double expand(self, const float* logits, const float* target, Expansion out) noexcept nogil:
        cdef int c, label = <int>target[0]
        cdef float top = logits[0], total = 0, others = 0, share
        for c in range(1, self.n_outputs):
            top = max(top, logits[c])
        for c in range(self.n_outputs):
            out.outer[c] = logits[c] - top
        kernels.exp(out.outer, 1, out.outer, self.n_outputs)
        for c in range(self.n_outputs):
            total += out.outer[c]
            others += out.outer[c] if c != label else <float>0
        share = <float>1 / total
        for c in range(self.n_outputs):
            out.diagonal[c] = out.outer[c] = out.outer[c] * share
            out.residual[c] = -out.outer[c]
        out.residual[label] = others * share  # 1 - p, without the cancellation
        return <double>logits[label] - top - logf(total)

    cdef void curvature_slope(self, Expansion at, const float* spread, const float* mixed,
                              float* out) noexcept nogil:
        # p_c (g_c - p.g), with g = spread / 2 - mixed
        cdef float average = 0
        cdef int c
        for c in range(self.n_outputs):
            out[c] = spread[c] / 2 - mixed[c]
            average += at.outer[c] * out[c]
        for c in range(self.n_outputs):
            out[c] = at.outer[c] * (out[c] - average)

    cdef void tilt(self, const float* target, float strength, float* field) noexcept nogil:
        kernels.blend(field, 1, self.net.theta + <int>target[0] * self.net.stride, strength,
                      field, self.net.n_hidden)

    cdef void sweep(self, Sweep* sweep) noexcept nogil:
        kernels.softmax_sweep(sweep)
