from fastrbm._native.batch cimport Batch, Chain
from fastrbm._native.memory cimport Owner
from fastrbm._native.team cimport Worker


cdef class Layer(Owner):
    cdef Batch batch
    cdef void** units
    cdef int n_types
    cdef bint has_variance
    cdef float* precision
    cdef float* base_precision  # 1 for the units that have a variance, and 0 for the others

    cdef void refresh(self) noexcept nogil
    cdef void activate(self, const Chain* chain, int row, float* field, Worker* worker) noexcept nogil
    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil
    cdef double log_weight(self, int row, bint base) noexcept nogil
    cdef double pseudo_likelihood(self, int row, Worker* worker) noexcept nogil
