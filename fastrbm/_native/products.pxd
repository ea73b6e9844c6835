from fastrbm._native.batch cimport Batch
from fastrbm._native.kernels cimport FixedPanel, Product
from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network
from fastrbm._native.team cimport Span, Worker


cdef class Products(Owner):
    cdef Batch batch
    cdef Network net
    cdef bint training
    cdef int n_groups
    cdef float* tiles
    cdef float* partial_fields
    cdef FixedPanel* fixed_tiles
    cdef FixedPanel* fixed_up
    cdef FixedPanel* fixed_down

    cdef int prepare_training(self, int n_rows) except -1
    cdef int prepare_chains(self, bint binary_visible) except -1
    cdef bint quantise_up(self, int panel, Span blocks, FixedPanel* out) noexcept nogil
    cdef void transpose_tile(self, int block, Span panels, float* out) noexcept nogil
    cdef bint quantise_down(self, int block, Span panels, float* tile, FixedPanel* out) noexcept nogil
    cdef void up_panel(self, Span rows, Span some, int panel, bint binary, Product product,
                       Worker* worker) noexcept nogil
    cdef void up(self, Span rows, const float* bias, bint binary, Worker* worker) noexcept nogil
    cdef void down_block(self, Span rows, Span some, int block, int group, bint binary,
                         Worker* worker) noexcept nogil
    cdef void down(self, Span rows, bint binary, Worker* worker) noexcept nogil
    cdef float* visible_field(self, int row) noexcept nogil
