"""A batch's two products with the weights: up to the hidden fields, and down to the visible.

Rows of drawn 0/1 states use 16-bit weights where those are fine enough. Which form
is taken never depends on how the rows are shared among threads.
"""

from fastrbm._native.batch cimport LISTS_ABOVE
from fastrbm._native.kernels cimport BLOCK, FIXED_DEPTH, ceil_div, kernels, round_up
from fastrbm._native.rows cimport Rows, count_entries, multiply, multiply_binary, row_of
from fastrbm._native.team cimport claim, part

cdef enum:
    TILE_BLOCKS = FIXED_DEPTH // BLOCK
    TASK_ROWS = 256  # whose results stay in L2
    FEW_ROWS = 14    # too few to repay transposing the weights
    MOST_GROUPS = 4
    USES_TO_QUANTISE = 7  # how often each line must be read to repay it

# Rounding then moves a field by about 0.01 at worst, far below the noise of a draw.
cdef float COARSEST_STEP = 0.004


cdef inline int row_parts(Span rows, int n_panels, Worker* worker) noexcept nogil:
    """Splits the rows when the panels alone would not keep a team busy."""
    cdef int n_rows = rows.stop - rows.first
    cdef int wanted = 1 if worker.size == 1 else min(ceil_div(3 * worker.size, n_panels), n_rows // 12)
    return max(wanted, ceil_div(n_rows, TASK_ROWS))


cdef inline Span tile_at(int first, int stop) noexcept nogil:
    return Span(first, min(first + TILE_BLOCKS, stop))


cdef inline bint worth_quantising(const Rows* matrix, Span rows, Span blocks) noexcept nogil:
    return count_entries(matrix, rows, blocks) > USES_TO_QUANTISE * BLOCK * (blocks.stop - blocks.first)


cdef class Products(Owner):
    def __init__(self, Batch batch):
        self.batch, self.net, self.n_groups = batch, batch.net, 1
        self.tiles = <float*>self.reserve(batch.n_threads * FIXED_DEPTH * BLOCK * sizeof(float))

    cdef int prepare_training(self, int n_rows) except -1:
        """Splits `down` by groups of panels, so that a thread reads only the weights it updates.

        The groups' parts cross between cores instead, so they must be smaller than the weights.
        """
        self.training = True
        while self.n_groups < min(<int>MOST_GROUPS, self.net.n_panels // 2 + 1) and (
            4 * self.n_groups * n_rows <= self.net.n_hidden
        ):
            self.n_groups *= 2
        self.partial_fields = <float*>self.reserve(
            sizeof(float) * (self.n_groups - 1) * self.batch.capacity * self.batch.visible.stride
        )
        self.fixed_tiles = <FixedPanel*>self.reserve(self.batch.n_threads * sizeof(FixedPanel))
        return 0

    cdef int prepare_chains(self, bint binary_visible) except -1:
        """Quantises all the weights once, for long runs in which they do not change."""
        cdef Py_ssize_t i, n_blocks = self.net.n_blocks, n_panels = self.net.n_panels
        cdef Py_ssize_t per_panel = ceil_div(n_blocks, TILE_BLOCKS), per_block = ceil_div(n_panels, TILE_BLOCKS)
        if self.net.n_visible > LISTS_ABOVE:
            self.fixed_down = <FixedPanel*>self.reserve(n_blocks * per_block * sizeof(FixedPanel))
            for i in range(n_blocks * per_block):
                if not self.quantise_down(i // per_block, tile_at(i % per_block * TILE_BLOCKS, n_panels),
                                          self.tiles, self.fixed_down + i):
                    self.fixed_down = NULL
                    break
        if binary_visible and self.net.n_hidden > LISTS_ABOVE:
            self.fixed_up = <FixedPanel*>self.reserve(n_panels * per_panel * sizeof(FixedPanel))
            for i in range(n_panels * per_panel):
                if not self.quantise_up(i // per_panel, tile_at(i % per_panel * TILE_BLOCKS, n_blocks),
                                        self.fixed_up + i):
                    self.fixed_up = NULL
                    break
        return 0

    cdef bint quantise_up(self, int panel, Span blocks, FixedPanel* out) noexcept nogil:
        cdef int depth = min(blocks.stop * BLOCK, round_up(self.net.n_visible, 16)) - blocks.first * BLOCK
        return kernels.quantise(self.net.line(panel, blocks.first * BLOCK), self.net.line_step, depth,
                                self.net.width_of(panel), out) < COARSEST_STEP

    cdef void transpose_tile(self, int block, Span panels, float* out) noexcept nogil:
        cdef Py_ssize_t panel
        for panel in range(panels.first, panels.stop):
            kernels.transpose(self.net.line(panel, block * BLOCK), self.net.line_step,
                              self.net.lines_in(block), self.net.width_of(panel),
                              out + (panel - panels.first) * BLOCK * BLOCK, BLOCK)

    cdef bint quantise_down(self, int block, Span panels, float* tile, FixedPanel* out) noexcept nogil:
        cdef int depth = min(panels.stop * BLOCK, self.net.width) - panels.first * BLOCK
        self.transpose_tile(block, panels, tile)
        return kernels.quantise(tile, BLOCK, depth, self.net.lines_in(block), out) < COARSEST_STEP

    cdef void up_panel(self, Span rows, Span some, int panel, bint binary, Product product,
                       Worker* worker) noexcept nogil:
        cdef const Rows* visible = &self.batch.visible
        cdef int number, n_blocks = self.net.n_blocks, n_tiles = ceil_div(n_blocks, TILE_BLOCKS)
        cdef FixedPanel* fixed
        cdef Span blocks
        if not (binary and self.net.n_hidden > LISTS_ABOVE and (
            worth_quantising(visible, rows, Span(0, n_blocks)) if self.training else self.fixed_up != NULL
        )):
            multiply(visible, some, Span(0, n_blocks), product)
            return
        for number in range(n_tiles):
            blocks = tile_at(number * TILE_BLOCKS, n_blocks)
            fixed = self.fixed_tiles + worker.index if self.training else self.fixed_up + panel * n_tiles + number
            if not self.training or (
                worth_quantising(visible, rows, blocks) and self.quantise_up(panel, blocks, fixed)
            ):
                multiply_binary(visible, some, blocks, fixed, product)
            else:
                product.panel = self.net.line(panel, blocks.first * BLOCK)
                multiply(visible, some, blocks, product)
            product.start, product.start_stride = product.out, product.out_stride

    cdef void up(self, Span rows, const float* bias, bint binary, Worker* worker) noexcept nogil:
        """fields = b + vW; `bias`, if given, replaces b row by row."""
        cdef int task, panel, n_parts = row_parts(rows, self.net.n_panels, worker)
        cdef Py_ssize_t stride = self.batch.hidden.stride
        cdef Span some
        cdef Product product
        while claim(worker, self.net.n_panels * n_parts, &task):
            panel, some = task // n_parts, part(rows, n_parts, task % n_parts)
            product = Product(self.net.line(panel, 0), self.net.line_step, self.net.width_of(panel),
                              self.net.hidden_bias + panel * BLOCK, 0,
                              self.batch.field(some.first) + panel * BLOCK, stride)
            if bias != NULL:
                product.start = bias + (some.first - rows.first) * stride + panel * BLOCK
                product.start_stride = stride
            self.up_panel(rows, some, panel, binary, product, worker)

    cdef void down_block(self, Span rows, Span some, int block, int group, bint binary,
                         Worker* worker) noexcept nogil:
        cdef const Rows* hidden = &self.batch.hidden
        cdef Py_ssize_t stride = self.batch.visible.stride
        cdef Span tiled, panels = part(Span(0, self.net.n_panels), self.n_groups, group)
        cdef int number, n_tiles = ceil_div(panels.stop - panels.first, TILE_BLOCKS)
        cdef float* tile = self.tiles + worker.index * FIXED_DEPTH * BLOCK
        cdef Product product = Product(tile, BLOCK, self.net.lines_in(block), self.net.visible_bias + block * BLOCK,
                                       0, self.batch.visible_fields + some.first * stride + block * BLOCK, stride)
        if group > 0:
            product.start = NULL
            product.out = self.partial_fields + block * BLOCK + (
                (<Py_ssize_t>(group - 1) * self.batch.capacity + some.first) * stride
            )
        if self.training and rows.stop - rows.first < FEW_ROWS:
            kernels.dots(row_of(hidden, some.first) + panels.first * BLOCK, hidden.stride,
                         some.stop - some.first, self.net.line(panels.first, block * BLOCK),
                         self.net.line_step, self.net.panel_step, product.width,
                         min(panels.stop * BLOCK, self.net.width) - panels.first * BLOCK,
                         product.start, product.out, product.out_stride)
            return
        for number in range(n_tiles):
            tiled = tile_at(panels.first + number * TILE_BLOCKS, panels.stop)
            if binary and self.fixed_down != NULL:
                multiply_binary(hidden, some, tiled, self.fixed_down + block * n_tiles + number, product)
            elif (binary and self.training and hidden.has_lists and worth_quantising(hidden, rows, tiled)
                  and self.quantise_down(block, tiled, tile, self.fixed_tiles + worker.index)):
                multiply_binary(hidden, some, tiled, self.fixed_tiles + worker.index, product)
            else:
                self.transpose_tile(block, tiled, tile)
                multiply(hidden, some, tiled, product)
            product.start, product.start_stride = product.out, product.out_stride

    cdef void down(self, Span rows, bint binary, Worker* worker) noexcept nogil:
        """Computes a + Wh, to be read by `visible_field`."""
        cdef int task, n_blocks = self.net.n_blocks
        cdef int n_parts = row_parts(rows, self.n_groups * n_blocks, worker)
        while claim(worker, self.n_groups * n_parts * n_blocks, &task):
            self.down_block(rows, part(rows, n_parts, task // n_blocks % n_parts), task % n_blocks,
                            task // (n_parts * n_blocks), binary, worker)

    cdef float* visible_field(self, int row) noexcept nogil:
        """Adds up the groups' parts, so call it once per row after `down`."""
        cdef Py_ssize_t group, stride = self.batch.visible.stride
        cdef float* field = self.batch.visible_fields + row * stride
        for group in range(self.n_groups - 1):
            kernels.blend(field, 1, self.partial_fields + (group * self.batch.capacity + row) * stride, 1,
                          field, self.net.n_visible)
        return field
