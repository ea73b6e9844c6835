from libc.stdint cimport int32_t, int64_t

from fastrbm._native.kernels cimport Entry, FixedPanel, Product, fetch_to_write, kernels
from fastrbm._native.team cimport Span


# The left operand of a product: a dense matrix, lists of its non-zeros, or both.
cdef struct Rows:
    int n_columns
    bint has_dense, has_lists
    float* dense
    Py_ssize_t stride, column_step
    Entry* entries
    Py_ssize_t entry_stride
    int32_t* marks  # where each block of columns starts in its row's list
    Py_ssize_t mark_stride


cdef int64_t count_entries(const Rows* matrix, Span rows, Span blocks) noexcept nogil
cdef bint prefers_dense(const Rows* matrix, Span rows, Span blocks) noexcept nogil
cdef void multiply(const Rows* matrix, Span rows, Span blocks, Product product) noexcept nogil
cdef void multiply_binary(const Rows* matrix, Span rows, Span blocks, const FixedPanel* panel,
                          Product product) noexcept nogil
cdef void transpose_block(const Rows* matrix, Span rows, int block, Entry* entries,
                          Rows* out) noexcept nogil


cdef inline float* row_of(const Rows* matrix, int row) noexcept nogil:
    return matrix.dense + row * matrix.stride


cdef inline void list_row(const Rows* matrix, int row) noexcept nogil:
    if not matrix.has_lists:
        return
    cdef Entry* entries = matrix.entries + row * matrix.entry_stride
    cdef int32_t* marks = matrix.marks + row * matrix.mark_stride
    kernels.compress(row_of(matrix, row), matrix.n_columns, entries, marks)
    # The next row's list will be about as long.
    fetch_to_write(entries + matrix.entry_stride, (marks[matrix.mark_stride - 1] + 16) * sizeof(Entry))
    fetch_to_write(marks + 2 * matrix.mark_stride, 1)
