"""Products of a batch with a weight panel, sparse or dense as the batch is."""

from libc.string cimport memset

from fastrbm._native.kernels cimport BLOCK, ceil_div, fetch_to_write

# Above this share of non-zeros, the dense kernel's reuse of loads wins.
cdef double DENSE_ABOVE = 0.6
cdef int DENSE_PASS_BLOCKS = 4
# A sparse pass covers few enough lines of the panel to stay in L1, but enough
# non-zeros per row to pay for leaving the loop.
cdef int ENTRIES_PER_PASS = 18


cdef int64_t count_entries(const Rows* matrix, Span rows, Span blocks) noexcept nogil:
    cdef int64_t total = 0
    cdef Py_ssize_t row
    for row in range(rows.first, rows.stop):
        total += (matrix.marks[row * matrix.mark_stride + blocks.stop]
                  - matrix.marks[row * matrix.mark_stride + blocks.first])
    return total


cdef inline int depth_of(const Rows* matrix, int first_block, int stop_block) noexcept nogil:
    return min(stop_block * BLOCK, matrix.n_columns) - first_block * BLOCK


cdef bint prefers_dense(const Rows* matrix, Span rows, Span blocks) noexcept nogil:
    if not (matrix.has_dense and matrix.has_lists):
        return matrix.has_dense
    return count_entries(matrix, rows, blocks) > (
        DENSE_ABOVE * (rows.stop - rows.first) * depth_of(matrix, blocks.first, blocks.stop)
    )


cdef void multiply(const Rows* matrix, Span rows, Span blocks, Product product) noexcept nogil:
    """The product's first row goes with `rows.first`, its panel with `blocks.first`."""
    cdef int n_rows = rows.stop - rows.first, block = blocks.first, stop
    cdef int64_t n_blocks = blocks.stop - blocks.first, per_pass = DENSE_PASS_BLOCKS
    cdef bint dense = prefers_dense(matrix, rows, blocks)
    cdef const int32_t* marks
    if not dense:
        marks = matrix.marks + rows.first * matrix.mark_stride
        per_pass = n_blocks
        if n_rows > 8 and n_blocks > 1:
            per_pass = ceil_div(ENTRIES_PER_PASS * n_rows * n_blocks,
                                count_entries(matrix, rows, blocks) + 1)
    while block < blocks.stop:
        stop = min(block + per_pass, blocks.stop)
        if dense:
            kernels.dense_product(
                &product, row_of(matrix, rows.first) + block * BLOCK * matrix.column_step,
                matrix.stride, matrix.column_step, n_rows, depth_of(matrix, block, stop),
            )
        else:
            kernels.sparse_product(
                &product, matrix.entries + rows.first * matrix.entry_stride, matrix.entry_stride,
                marks + block, marks + stop, matrix.mark_stride, n_rows, block * BLOCK,
            )
        product.panel += (stop - block) * BLOCK * product.panel_stride
        product.start, product.start_stride = product.out, product.out_stride
        block = stop


cdef void multiply_binary(const Rows* matrix, Span rows, Span blocks, const FixedPanel* panel,
                          Product product) noexcept nogil:
    cdef const int32_t* marks = matrix.marks + rows.first * matrix.mark_stride
    kernels.binary_product(&product, panel, matrix.entries + rows.first * matrix.entry_stride,
                           matrix.entry_stride, marks + blocks.first, marks + blocks.stop,
                           matrix.mark_stride, rows.stop - rows.first, blocks.first * BLOCK)


cdef inline Span entries_in(const Rows* matrix, int row, int block) noexcept nogil:
    cdef const int32_t* marks = matrix.marks + row * matrix.mark_stride + block
    return Span(marks[0], marks[1])


cdef void transpose_block(const Rows* matrix, Span rows, int block, Entry* entries,
                          Rows* out) noexcept nogil:
    """Makes one block of columns the rows of `out`, as a view or as lists.

    The lists of all the blocks lie back to back in `entries`.
    """
    cdef int column, row, i, group, count, total = 0, n_groups = ceil_div(rows.stop - rows.first, BLOCK)
    cdef int32_t ends[BLOCK]
    cdef const Entry* listed
    cdef Span some
    out.n_columns = rows.stop - rows.first
    out.has_dense = prefers_dense(matrix, rows, Span(block, block + 1))
    out.has_lists = not out.has_dense
    if out.has_dense:
        out.dense = row_of(matrix, rows.first) + block * BLOCK
        out.stride, out.column_step = 1, matrix.stride
        return

    memset(ends, 0, sizeof(ends))
    for row in range(rows.first, rows.stop):
        listed, some = matrix.entries + row * matrix.entry_stride, entries_in(matrix, row, block)
        entries += some.first
        for i in range(some.first, some.stop):
            ends[listed[i].index & (BLOCK - 1)] += 1
    out.entries = entries
    for column in range(BLOCK):
        count = ends[column]
        out.marks[column * out.mark_stride] = ends[column] = total
        total += count
    fetch_to_write(entries, total * sizeof(Entry))
    for group in range(n_groups):
        for row in range(rows.first + group * BLOCK, min(rows.first + (group + 1) * BLOCK, rows.stop)):
            listed, some = matrix.entries + row * matrix.entry_stride, entries_in(matrix, row, block)
            for i in range(some.first, some.stop):
                column = listed[i].index & (BLOCK - 1)
                entries[ends[column]] = Entry(row - rows.first, listed[i].value)
                ends[column] += 1
        for column in range(BLOCK):
            out.marks[column * out.mark_stride + group + 1] = ends[column]
