from fastrbm._native.heads.base cimport Head
from fastrbm._native.memory cimport Owner
from fastrbm._native.team cimport Worker

cdef enum Vector:  # a thread's vectors with one number per output
    IMPLIED
    PREVIOUS
    STEP
    SPREAD
    MIXED
    SLOPE
    N_VECTORS


cdef class MeanField(Owner):
    cdef Head head
    cdef float tolerance
    cdef float* squares
    cdef float* gains
    cdef float* variances
    cdef float* mixtures
    cdef float* vectors
    cdef float* grams
    cdef double* systems
    cdef void* lists
    cdef int most_active

    cdef void refresh(self, int output) noexcept nogil
    cdef void combine(self, const float* weights, const float* matrix, const float* start,
                      float* out, Worker* worker) noexcept nogil
    cdef void project(self, const float* hidden, const float* matrix, const float* bias,
                      float* out) noexcept nogil
    cdef double respond(self, int row, const float* field, float* out, Worker* worker) noexcept nogil
    cdef void newton_step(self, int row, Worker* worker) noexcept nogil
    cdef double first_order(self, int row, const float* field, Worker* worker) noexcept nogil
    cdef double curvature(self, int row, float* correction, Worker* worker) noexcept nogil
    cdef void second_order(self, int row, Worker* worker) noexcept nogil

    cdef inline float* vector(self, Worker* worker, Vector which) noexcept nogil:
        return self.vectors + (worker.index * N_VECTORS + which) * self.head.stride
