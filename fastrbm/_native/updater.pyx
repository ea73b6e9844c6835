"""From rows and their coefficients to new parameters.

The weight gradient is never stored: each tile of it is applied while in L1.
"""

from libc.math cimport log, pow, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastrbm._native.kernels cimport BLOCK, Entry, Product, ceil_div, kernels
from fastrbm._native.machine cimport Machine
from fastrbm._native.rows cimport multiply, transpose_block
from fastrbm._native.team cimport claim, part

cdef enum:
    PIECE_LINES = 64

cdef float HIDDEN_MEAN_RATE = 0.02


# Per unit of a block, over the rows of a step.
cdef struct Moments:
    float first[BLOCK]
    float second[BLOCK]
    int32_t counts[BLOCK]


cdef void measure(const Rows* columns, int n_units, const float* weights, Moments* out) noexcept nogil:
    """Weighted sums of v and v^2, and the number of non-zeros."""
    cdef int unit, row
    cdef float first, second, weight
    cdef const float* values
    cdef const Entry* entries
    memset(out, 0, sizeof(Moments))
    for row in range(columns.n_columns if columns.has_dense else 0):
        values, weight = columns.dense + row * columns.column_step, weights[row]
        for unit in range(n_units):
            out.first[unit] += weight * values[unit]
            out.second[unit] += weight * values[unit] * values[unit]
            out.counts[unit] += values[unit] != 0
    for unit in range(0 if columns.has_dense else n_units):
        entries, first, second = columns.entries + unit * columns.entry_stride, 0, 0
        out.counts[unit] = columns.marks[unit * columns.mark_stride + ceil_div(columns.n_columns, BLOCK)]
        for row in range(out.counts[unit]):
            weight = weights[entries[row].index] * entries[row].value
            first += weight
            second += weight * entries[row].value
        out.first[unit], out.second[unit] = first, second


cdef class Updater(Owner):
    def __init__(self, Machine machine, settings, moments):
        self.batch, self.layer, self.net = machine.batch, machine.layer, machine.net
        self.outcome = machine.head.outcome
        # Only the sections after the weights are used, or ever paged in.
        self.gradient = Network(self.net.n_visible, self.net.n_hidden, self.net.n_outputs)
        self.optimizer = Optimizer(settings.adam, 0, 0, settings.momentum, 0.999)
        self.weight_decay, self.centred = settings.weight_decay, settings.centering
        self.least_log_variance = log(settings.least_variance)
        self.least_outcome_log_variance = log(settings.least_outcome_variance)
        # A unit that is zero throughout a step has no gradient. Adam also holds
        # its moments still then, which keeps wide sparse data cheap.
        self.lazy = not (self.centred or self.weight_decay) and (settings.adam or not settings.momentum)
        if len(moments) > 0:
            self.velocity = <float*>self.borrow(moments[0], "f", self.net.n_trained, True)
        if settings.adam:
            self.square = <float*>self.borrow(moments[1], "f", self.net.n_trained, True)

        cdef int i, n_threads = self.batch.n_threads, capacity = self.batch.capacity
        self.ones = self.floats(capacity)
        for i in range(capacity):
            self.ones[i] = 1
        self.tiles = self.floats(n_threads * (BLOCK * BLOCK + <Py_ssize_t>capacity))
        self.columns = <Rows*>self.allocate(n_threads * sizeof(Rows))
        for i in range(n_threads):
            self.batch.lay_out(&self.columns[i], BLOCK, capacity, True)
        if self.centred:
            self.visible_drifts = self.floats(self.net.n_panels * self.batch.visible.stride)
            self.hidden_drifts = self.floats(self.net.n_blocks * self.net.stride)

        pieces = []
        for name, rate in settings.relative_rates.items():
            section = self.net.section(name)
            for first in range(section.start, section.stop, PIECE_LINES * BLOCK):
                n_lines = min(<int>PIECE_LINES, ceil_div(section.stop - first, BLOCK))
                pieces.append((first, n_lines, rate, self.weight_decay if name == "theta" else 0))
        self.n_pieces = len(pieces)
        self.pieces = <Piece*>self.allocate(self.n_pieces * sizeof(Piece))
        for i, piece in enumerate(pieces):
            self.pieces[i] = Piece(piece[0], piece[1], piece[2], piece[3])

    cdef Update update_at(self, float* value) noexcept nogil:
        cdef Update update
        memset(&update, 0, sizeof(Update))
        update.value = value
        if self.velocity != NULL:
            update.velocity = self.velocity + (value - self.net.weights)
        if self.square != NULL:
            update.square = self.square + (value - self.net.weights)
        return update

    cdef void sum_rows(self, const float* matrix, Span rows, int panel, float* out) noexcept nogil:
        """Adds the rows of one panel of a hidden-sized matrix to `out`."""
        cdef Product product = Product(matrix + rows.first * self.batch.hidden.stride + panel * BLOCK,
                                       self.batch.hidden.stride, self.net.width_of(panel), out, 0, out, 0)
        kernels.dense_product(&product, self.ones, 0, 1, 1, rows.stop - rows.first)

    cdef void sum_hidden(self, const Step* step, int panel) noexcept nogil:
        cdef Span data = Span(step.positive.first, step.supervised.stop)
        cdef float* hidden_mean = self.net.hidden_mean + panel * BLOCK
        cdef float total[BLOCK]
        self.sum_rows(self.batch.coefficients, Span(step.negative.first, data.stop), panel,
                      self.gradient.hidden_bias + panel * BLOCK)
        memset(total, 0, sizeof(total))
        self.sum_rows(self.batch.means, data, panel, total)
        kernels.blend(hidden_mean, 1 - HIDDEN_MEAN_RATE, total,
                      HIDDEN_MEAN_RATE / (data.stop - data.first), hidden_mean, self.net.width_of(panel))

    cdef void update_weights(self, const Step* step, Optimizer optimizer, int block, Span panels,
                             Worker* worker) noexcept nogil:
        cdef Span stack = Span(step.negative.first, step.supervised.stop)
        cdef int i, panel, first = block * BLOCK, n_units = min(<int>BLOCK, self.net.n_visible - first)
        cdef Rows* columns = &self.columns[worker.index]
        cdef float* tile = self.tiles + worker.index * BLOCK * BLOCK
        cdef float* weights = self.tiles + self.batch.n_threads * BLOCK * BLOCK + worker.index * self.batch.capacity
        cdef Moments moments
        cdef Update update
        for i in range(stack.first, stack.stop):
            weights[i - stack.first] = self.batch.info[i].weight if i < step.positive.stop else 0
        transpose_block(&self.batch.visible, stack, block, columns)
        measure(columns, n_units, weights, &moments)
        for i in range(n_units if panels.first == 0 else 0):
            self.gradient.visible_bias[first + i] = moments.first[i]
            if self.layer.has_variance:
                self.gradient.log_variance[first + i] = (
                    moments.second[i] * self.layer.precision[first + i] / 2
                )

        for panel in range(panels.first, panels.stop):
            multiply(columns, Span(0, n_units), Span(0, ceil_div(columns.n_columns, BLOCK)),
                     Product(self.batch.coefficient(stack.first) + panel * BLOCK, self.batch.hidden.stride,
                             self.net.width_of(panel), NULL, 0, tile, BLOCK))
            update = self.update_at(self.net.line(panel, first))
            update.gradient, update.stride = tile, self.net.line_step
            update.n_rows, update.width = n_units, self.net.width_of(panel)
            if self.lazy:
                update.counts = moments.counts
            if self.centred:
                update.visible_mean, update.visible_gradient = self.net.visible_mean + first, moments.first
                update.hidden_mean = self.net.hidden_mean + panel * BLOCK
                update.hidden_gradient = self.gradient.hidden_bias + panel * BLOCK
                update.visible_drift = self.visible_drifts + panel * self.batch.visible.stride + first
                update.hidden_drift = self.hidden_drifts + block * self.net.stride + panel * BLOCK
            kernels.update(&optimizer, &update)

    cdef void update_piece(self, Piece piece, Optimizer optimizer) noexcept nogil:
        cdef Update update = self.update_at(self.net.weights + piece.first)
        update.gradient = self.gradient.weights + piece.first
        update.n_rows, update.width, update.stride = piece.n_lines, BLOCK, BLOCK
        optimizer.rate *= piece.rate
        optimizer.shrink *= piece.decay
        kernels.update(&optimizer, &update)
        memset(self.gradient.weights + piece.first, 0, piece.n_lines * BLOCK * sizeof(float))

    cdef void settle(self, int task) noexcept nogil:
        """Task 0 bounds the variances. The others undo what centring moved: b -= dW^T m, a -= dW l."""
        cdef int i, first, n
        cdef float* bias
        cdef float* drift
        if task == 0:
            for i in range(self.net.n_visible if self.layer.has_variance else 0):
                self.net.log_variance[i] = min(max(self.net.log_variance[i], self.least_log_variance), 2)
            for i in range(self.net.n_outputs):
                self.net.outcome_log_variance[i] = min(
                    max(self.net.outcome_log_variance[i], self.least_outcome_log_variance), 2
                )
            self.layer.refresh()
            if self.outcome is not None:
                self.outcome.refresh()
        elif task <= self.net.n_panels:
            bias, n = self.net.hidden_bias + (task - 1) * BLOCK, self.net.width_of(task - 1)
            for i in range(self.net.n_blocks):
                drift = self.hidden_drifts + i * self.net.stride + (task - 1) * BLOCK
                kernels.blend(bias, 1, drift, -1, bias, n)
                memset(drift, 0, n * sizeof(float))
        else:
            first = (task - 1 - self.net.n_panels) * PIECE_LINES * BLOCK
            bias, n = self.net.visible_bias + first, min(PIECE_LINES * BLOCK, self.net.n_visible - first)
            for i in range(self.net.n_panels):
                kernels.blend(bias, 1, self.visible_drifts + i * self.batch.visible.stride + first, -1, bias, n)

    cdef void apply(self, const Step* step, float rate, double count, Worker* worker) noexcept nogil:
        """The whole team calls this for the count-th step."""
        cdef int task, n_panels = self.net.n_panels, n_blocks = self.net.n_blocks
        cdef int n_parts = 1 if worker.size == 1 else min(n_panels, ceil_div(4 * worker.size, n_blocks))
        cdef Optimizer optimizer = self.optimizer
        optimizer.rate = optimizer.shrink = rate
        if optimizer.adam:
            optimizer.rate *= (sqrt(1 - pow(optimizer.square_momentum, count))
                               / (1 - pow(optimizer.momentum, count)))
        cdef Optimizer decaying = optimizer
        decaying.shrink *= self.weight_decay

        while claim(worker, n_panels, &task):
            self.sum_hidden(step, task)
        while claim(worker, n_blocks * n_parts, &task):
            self.update_weights(step, decaying, task // n_parts,
                                part(Span(0, n_panels), n_parts, task % n_parts), worker)
        while claim(worker, self.n_pieces, &task):
            self.update_piece(self.pieces[task], optimizer)
        cdef int n_drifts = n_panels + ceil_div(n_blocks, PIECE_LINES) if self.centred else 0
        while claim(worker, 1 + n_drifts, &task):
            self.settle(task)
