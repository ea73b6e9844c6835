"""The rows being worked on, and their two products with the weights."""

from libc.stdint cimport int32_t

from fastrbm._native.kernels cimport BLOCK, Entry, Product, ceil_div, kernels, round_up
from fastrbm._native.rows cimport multiply, row_of
from fastrbm._native.team cimport claim, part

cdef enum:
    TILE_PANELS = 2    # transposed at a time, to stay in L1
    TASK_ROWS = 256    # whose results stay in L2
    MOST_GROUPS = 4
    FEW_ROWS = 14      # too few to repay transposing the weights
    LISTS_ABOVE = 32   # narrower products cost less than listing non-zeros


cdef inline int row_parts(Span rows, int n_panels, Worker* worker) noexcept nogil:
    """Splits the rows when the panels alone would not keep a team busy."""
    cdef int n_rows = rows.stop - rows.first
    cdef int wanted = 1 if worker.size == 1 else min(ceil_div(3 * worker.size, n_panels), n_rows // 12)
    return max(wanted, ceil_div(n_rows, TASK_ROWS))


cdef class Batch(Owner):
    """With `lists_only`, loaded rows have no dense form. With `rowwise`, no
    row's result may depend on how many rows are beside it."""

    def __init__(self, Network net, int capacity, int n_threads, int n_targets,
                 bint lists_only, bint rowwise):
        self.net, self.capacity, self.n_threads = net, capacity, n_threads
        self.n_targets, self.rowwise, self.n_groups = n_targets, rowwise, 1
        self.lay_out(&self.visible, capacity, net.n_visible,
                     lists_only or net.n_hidden > LISTS_ABOVE)
        self.visible.has_dense = not lists_only
        self.lay_out(&self.hidden, capacity, net.n_hidden, net.n_visible > LISTS_ABOVE)
        self.observed = self.floats(capacity * self.visible.stride)
        self.visible_fields = self.floats(capacity * self.visible.stride)
        self.fields, self.means = self.hidden_matrix(), self.hidden_matrix()
        self.targets = self.floats(<Py_ssize_t>capacity * n_targets)
        self.scratch_stride = N_TEMPORARIES * self.hidden.stride + 3 * self.visible.stride
        self.scratch = self.floats(n_threads * self.scratch_stride)
        self.tiles = self.floats(n_threads * TILE_PANELS * BLOCK * BLOCK)
        self.info = <RowInfo*>self.allocate(capacity * sizeof(RowInfo))
        for row in range(capacity):
            self.info[row].identity = row
            self.info[row].beta = 1

    cdef int lay_out(self, Rows* matrix, int n_rows, int n_columns, bint has_lists) except -1:
        matrix.n_columns, matrix.has_dense, matrix.has_lists = n_columns, True, has_lists
        # An odd number of cache lines spreads the rows over all cache sets.
        matrix.stride, matrix.column_step = round_up(n_columns, BLOCK) + 16, 1
        matrix.dense = self.floats(n_rows * matrix.stride)
        if has_lists:
            matrix.entry_stride = round_up(n_columns, 16) + 8
            matrix.mark_stride = ceil_div(n_columns, BLOCK) + 1
            matrix.entries = <Entry*>self.allocate(n_rows * matrix.entry_stride * sizeof(Entry))
            matrix.marks = <int32_t*>self.allocate(n_rows * matrix.mark_stride * sizeof(int32_t))
        return 0

    cdef float* hidden_matrix(self) except NULL:
        return self.floats(self.capacity * self.hidden.stride)

    cdef int transpose_weights(self) except -1:
        """For long runs on weights that do not change."""
        cdef Py_ssize_t block, size = self.net.stride * BLOCK
        self.transposed = self.floats(self.net.n_blocks * size)
        for block in range(self.net.n_blocks):
            self.transpose_tile(block, Span(0, self.net.n_panels), self.transposed + block * size)
        return 0

    cdef void transpose_tile(self, int block, Span panels, float* out) noexcept nogil:
        cdef int n_lines = round_up(min(<int>BLOCK, self.net.n_visible - block * BLOCK), 16)
        cdef Py_ssize_t panel
        for panel in range(panels.first, panels.stop):
            kernels.transpose(self.net.line(panel, block * BLOCK), self.net.line_step, n_lines,
                              self.net.width_of(panel),
                              out + (panel - panels.first) * BLOCK * BLOCK, BLOCK)

    cdef int share_weights(self, int n_rows) except -1:
        """Splits `down` by groups of panels, so that a team reads only the weights it updates.

        The groups' parts cross between cores instead, so they must be smaller than
        the weights. Their number depends on the shapes alone, as the sums do on it.
        """
        while self.n_groups < min(<int>MOST_GROUPS, self.net.n_panels // 2 + 1) and (
            4 * self.n_groups * n_rows <= self.net.n_hidden
        ):
            self.n_groups *= 2
        self.partial_fields = self.floats(<Py_ssize_t>(self.n_groups - 1) * self.capacity * self.visible.stride)
        return 0

    cdef void up(self, Span rows, const float* bias, Worker* worker) noexcept nogil:
        """fields = b + vW; `bias`, if given, replaces b row by row."""
        cdef int task, panel, n_parts = row_parts(rows, self.net.n_panels, worker)
        cdef Span some
        cdef Product product
        while claim(worker, self.net.n_panels * n_parts, &task):
            panel, some = task // n_parts, part(rows, n_parts, task % n_parts)
            product = Product(self.net.line(panel, 0), self.net.line_step, self.net.width_of(panel),
                              self.net.hidden_bias + panel * BLOCK, 0,
                              self.field(some.first) + panel * BLOCK, self.hidden.stride)
            if bias != NULL:
                product.start = bias + (some.first - rows.first) * self.hidden.stride + panel * BLOCK
                product.start_stride = self.hidden.stride
            multiply(&self.visible, some, Span(0, self.net.n_blocks), product)

    cdef void down_block(self, Span rows, int block, int group, bint few_rows, Worker* worker) noexcept nogil:
        cdef int n_units = min(<int>BLOCK, self.net.n_visible - block * BLOCK)
        cdef Span tiled, panels = part(Span(0, self.net.n_panels), self.n_groups, group)
        cdef float* tile = self.tiles + worker.index * TILE_PANELS * BLOCK * BLOCK
        cdef Product product = Product(
            tile, BLOCK, round_up(n_units, 16), self.net.visible_bias + block * BLOCK, 0,
            self.visible_fields + rows.first * self.visible.stride + block * BLOCK, self.visible.stride,
        )
        if group > 0:
            product.start = NULL
            product.out = self.partial_fields + block * BLOCK + (
                (<Py_ssize_t>(group - 1) * self.capacity + rows.first) * self.visible.stride
            )
        if self.transposed != NULL:
            product.panel = self.transposed + block * self.net.stride * BLOCK
            multiply(&self.hidden, rows, panels, product)
        elif few_rows:
            kernels.dots(row_of(&self.hidden, rows.first) + panels.first * BLOCK, self.hidden.stride,
                         rows.stop - rows.first, self.net.line(panels.first, block * BLOCK),
                         self.net.line_step, self.net.panel_step, n_units,
                         min(panels.stop * BLOCK, self.net.width) - panels.first * BLOCK,
                         product.start, product.out, product.out_stride)
        else:
            tiled.stop = panels.first
            while tiled.stop < panels.stop:
                tiled = Span(tiled.stop, min(tiled.stop + TILE_PANELS, panels.stop))
                self.transpose_tile(block, tiled, tile)
                multiply(&self.hidden, rows, tiled, product)
                product.start, product.start_stride = product.out, product.out_stride

    cdef void down(self, Span rows, Worker* worker) noexcept nogil:
        """Computes a + Wh, to be read by `visible_field`."""
        cdef int task, n_blocks = self.net.n_blocks
        cdef int n_parts = row_parts(rows, self.n_groups * n_blocks, worker)
        cdef bint few_rows = rows.stop - rows.first < FEW_ROWS and not self.rowwise
        while claim(worker, self.n_groups * n_parts * n_blocks, &task):
            self.down_block(part(rows, n_parts, task // n_blocks % n_parts), task % n_blocks,
                            task // (n_parts * n_blocks), few_rows, worker)

    cdef float* visible_field(self, int row) noexcept nogil:
        """Adds up the groups' parts, so call it once per row after `down`."""
        cdef float* field = self.visible_fields + row * self.visible.stride
        cdef Py_ssize_t group
        for group in range(self.n_groups - 1):
            kernels.blend(field, 1, self.partial_fields + (group * self.capacity + row) * self.visible.stride,
                          1, field, self.net.n_visible)
        return field
