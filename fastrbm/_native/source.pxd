from libc.stdint cimport int32_t, int64_t, uint64_t

from fastrbm._native.batch cimport Batch
from fastrbm._native.memory cimport Owner
from fastrbm._native.team cimport Worker


# cell -> clip(warp((cell - offset) * scale)), column by column.
cdef struct Scaling:
    double* offset
    double* scale
    float* gain
    float* shift
    float* low
    float* high


cdef class Source(Owner):
    cdef readonly int64_t n_rows
    cdef readonly int n_visible, n_targets
    cdef readonly bint lists_only
    cdef int n_columns
    cdef char type
    cdef const char* data
    cdef Py_ssize_t row_step, column_step
    cdef const void* indptr
    cdef const void* indices
    cdef bint wide_indices, rescaled, warped
    cdef Scaling scaling
    cdef const int32_t* levels
    cdef float* zeros
    cdef const float* targets
    cdef const float* weights

    cdef int encode(self, const char* cells, Py_ssize_t step, const Scaling* scaling,
                    float* out, int n) noexcept nogil
    cdef int load_sparse(self, int64_t number, Batch batch, int row, float* cells) noexcept nogil
    cdef int expand(self, const float* cells, float* out) noexcept nogil
    cdef void fetch(self, int64_t number) noexcept nogil
    cdef int load(self, int64_t number, Batch batch, int row, Worker* worker) noexcept nogil
    cdef void finish(self, Batch batch, int row, float dropout, uint64_t key) noexcept nogil
