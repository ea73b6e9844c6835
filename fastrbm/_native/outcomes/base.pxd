from fastrbm._native.kernels cimport Sweep
from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network


# log p(y | z) to second order in the logits z: its slope is `residual`, and
# minus its Hessian, which is B's, is diag(diagonal) - outer outer^T.
cdef struct Expansion:
    float* residual
    float* diagonal
    float* outer


cdef class Outcome(Owner):
    cdef Network net
    cdef int n_outputs, n_targets

    cdef int bind(self, Network net) except -1
    cdef void refresh(self) noexcept nogil
    cdef double expand(self, const float* logits, const float* target, Expansion out) noexcept nogil
    cdef void first_guess(self, const float* target, float* logits) noexcept nogil
    cdef void curvature_slope(self, Expansion at, const float* spread, const float* mixed,
                              float* out) noexcept nogil
    cdef void variance_slope(self, Expansion at, const float* spread, float* out) noexcept nogil
    cdef void tilt(self, const float* target, float strength, float* field) noexcept nogil
    cdef void sweep(self, Sweep* sweep) noexcept nogil
