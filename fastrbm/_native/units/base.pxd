from libc.stdint cimport int32_t, uint64_t

from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network


# One row's visible units, about to be redrawn. Arrays cover the whole layer.
cdef struct Activation:
    const float* field
    const float* precision
    float beta
    uint64_t key
    float* mean
    float* draw  # NULL when only the means are wanted


# A row, and what it takes to see how log p(v) changes with one of its units.
cdef struct Probe:
    const float* units
    const float* field
    const float* precision
    double log_mass  # sum softplus(field)
    float* scratch


cdef class Unit(Owner):
    cdef const int32_t* starts
    cdef const int32_t* sizes
    cdef int n_columns, first, stop
    cdef bint contiguous
    cdef readonly bint has_variance

    cdef void activate(self, const Activation* row) noexcept nogil
    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil
    cdef double energy(self, const float* units, const float* precision) noexcept nogil
    cdef double log_conditional(self, Network net, const Probe* probe, int column) noexcept nogil


cdef double log_gain(Network net, const Probe* probe, int unit, float change) noexcept nogil
cdef double log_add(double x, double y) noexcept nogil
