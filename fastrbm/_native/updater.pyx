"""From rows and their coefficients to new parameters.

The weight gradient is never stored: each tile of it is applied while in L1.
"""

from libc.math cimport log, pow, sqrt
from libc.string cimport memcpy, memset

from fastrbm._native.batch cimport RowInfo
from fastrbm._native.kernels cimport BLOCK, Product, ceil_div, kernels, scale
from fastrbm._native.machine cimport Machine
from fastrbm._native.rows cimport multiply, transpose_block
from fastrbm._native.team cimport claim, part

cdef enum:
    PIECE_LINES = 64

cdef float HIDDEN_MEAN_RATE = 0.02


cdef class Updater(Owner):
    def __init__(self, Machine machine, settings, moments):
        self.batch, self.layer, self.net = machine.batch, machine.layer, machine.net
        self.outcome = machine.head.outcome
        if not self.net.packed:
            raise ValueError("Training needs a packed network.")
        # A whole step uses only the sections after the weights, and never pages those in.
        self.gradient = Network(self.net.n_visible, self.net.n_hidden, self.net.n_outputs, True)
        self.optimizer = Optimizer(settings.adam, 0, 0, settings.momentum, 0.999)
        self.weight_decay, self.centred = settings.weight_decay, settings.centering
        self.learns_outcome_variance = "outcome_log_variance" in settings.relative_rates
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
        self.tiles = self.floats(n_threads * BLOCK * BLOCK)
        self.panels = <float*>self.reserve(sizeof(float) * capacity * self.net.n_panels * BLOCK)
        cdef Py_ssize_t n_units = self.net.n_blocks * BLOCK, n_marks = ceil_div(capacity, BLOCK) + 1
        cdef int32_t* marks = <int32_t*>self.allocate(n_units * n_marks * sizeof(int32_t))
        self.counts = <int32_t*>self.allocate(n_units * sizeof(int32_t))
        if self.batch.visible.has_lists:
            self.entries = <Entry*>self.reserve(n_units * capacity * sizeof(Entry))
        self.columns = <Rows*>self.allocate(self.net.n_blocks * sizeof(Rows))
        for i in range(self.net.n_blocks):
            self.columns[i].marks, self.columns[i].mark_stride = marks + n_marks * i * BLOCK, n_marks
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
        cdef float* mean = self.gradient.hidden_mean + panel * BLOCK
        cdef float* packed = self.panels + <Py_ssize_t>panel * self.batch.capacity * BLOCK
        cdef int row
        # Every block of visible units reads this panel, so it pays to make it contiguous.
        for row in range(step.negative.first, data.stop):
            memcpy(packed + (row - step.negative.first) * BLOCK, self.batch.coefficient(row) + panel * BLOCK,
                   BLOCK * sizeof(float))
        self.sum_rows(self.batch.coefficients, Span(step.negative.first, data.stop), panel,
                      self.gradient.hidden_bias + panel * BLOCK)
        memset(mean, 0, BLOCK * sizeof(float))
        self.sum_rows(self.batch.means, data, panel, mean)
        scale(mean, 1.0 / (data.stop - data.first), mean, BLOCK)

    cdef void track_hidden(self, int panel) noexcept nogil:
        cdef float* running = self.net.hidden_mean + panel * BLOCK
        kernels.blend(running, 1 - HIDDEN_MEAN_RATE, self.gradient.hidden_mean + panel * BLOCK,
                      HIDDEN_MEAN_RATE, running, self.net.width_of(panel))

    cdef void sum_visible(self, const Step* step, int block) noexcept nogil:
        """Turns a block of units into rows, and sums v and v^2 over the generative term's rows."""
        cdef int unit, row, n_units = min(<int>BLOCK, self.net.n_visible - block * BLOCK)
        cdef int n_generative = step.positive.stop - step.negative.first
        cdef const RowInfo* info = self.batch.info + step.negative.first
        cdef Rows* columns = &self.columns[block]
        cdef float* sums = self.gradient.visible_bias + block * BLOCK
        cdef int32_t* counts = self.counts + block * BLOCK
        cdef const int32_t* marks
        cdef const float* values
        cdef float squares[BLOCK]
        cdef float weight, total, square
        cdef Entry entry
        transpose_block(&self.batch.visible, Span(step.negative.first, step.supervised.stop), block,
                        self.entries, columns)
        memset(squares, 0, sizeof(squares))
        memset(counts, 0, BLOCK * sizeof(int32_t))
        for row in range(columns.n_columns if columns.has_dense else 0):
            values = columns.dense + row * columns.column_step
            weight = info[row].weight if row < n_generative else 0
            for unit in range(n_units):
                sums[unit] += weight * values[unit]
                squares[unit] += weight * values[unit] * values[unit]
                counts[unit] += values[unit] != 0
        for unit in range(0 if columns.has_dense else n_units):
            marks, total, square = columns.marks + unit * columns.mark_stride, 0, 0
            counts[unit] = marks[ceil_div(columns.n_columns, BLOCK)] - marks[0]
            for row in range(marks[0], marks[0] + counts[unit]):
                entry = columns.entries[row]
                if entry.index >= n_generative:
                    break
                weight = info[entry.index].weight * entry.value
                total += weight
                square += weight * entry.value
            sums[unit], squares[unit] = total, square
        for unit in range(n_units if self.layer.has_variance else 0):
            row = block * BLOCK + unit
            self.gradient.log_variance[row] = (
                squares[unit] * self.layer.precision[row] * self.layer.base_precision[row] / 2
            )

    cdef void sum_losses(self, const Step* step) noexcept nogil:
        cdef Span rows = step.supervised if step.supervised.stop > step.supervised.first else step.positive
        cdef int row
        for row in range(rows.first, rows.stop):
            self.totals[0] += self.batch.info[row].weight * self.batch.info[row].loss
            self.totals[1] += self.batch.info[row].weight

    cdef void update_weights(self, const Optimizer* optimizer, int panel, Span blocks, Worker* worker) noexcept nogil:
        cdef float* tile = self.tiles + worker.index * BLOCK * BLOCK
        cdef int block, first
        cdef Update update
        for block in range(blocks.first, blocks.stop):
            first = block * BLOCK
            update = self.update_at(self.net.line(panel, first))
            if self.mode != WHOLE_STEP:
                tile = self.gradient.line(panel, first)
            update.gradient, update.stride = tile, self.net.line_step
            update.n_rows, update.width = min(<int>BLOCK, self.net.n_visible - first), self.net.width_of(panel)
            if self.mode != UPDATE_ONLY:
                multiply(&self.columns[block], Span(0, update.n_rows),
                         Span(0, ceil_div(self.columns[block].n_columns, BLOCK)),
                         Product(self.panels + <Py_ssize_t>panel * self.batch.capacity * BLOCK, BLOCK,
                                 update.width, NULL, 0, tile, update.stride))
            if self.mode == GRADIENT_ONLY:
                continue
            if self.lazy and self.mode == WHOLE_STEP:
                update.counts = self.counts + first
            if self.centred:
                update.visible_mean = self.net.visible_mean + first
                update.visible_gradient = self.gradient.visible_bias + first
                update.hidden_mean = self.net.hidden_mean + panel * BLOCK
                update.hidden_gradient = self.gradient.hidden_bias + panel * BLOCK
                update.visible_drift = self.visible_drifts + panel * self.batch.visible.stride + first
                update.hidden_drift = self.hidden_drifts + block * self.net.stride + panel * BLOCK
            kernels.update(optimizer, &update)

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
            for i in range(self.net.n_outputs if self.learns_outcome_variance else 0):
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
        cdef int n_parts = 1 if worker.size == 1 else min(n_blocks, ceil_div(8 * worker.size, n_panels))
        cdef Optimizer optimizer = self.optimizer
        optimizer.rate = optimizer.shrink = rate
        if optimizer.adam:
            optimizer.rate *= (sqrt(1 - pow(optimizer.square_momentum, count))
                               / (1 - pow(optimizer.momentum, count)))
        cdef Optimizer decaying = optimizer
        decaying.shrink *= self.weight_decay

        while self.mode != UPDATE_ONLY and claim(worker, n_blocks + 1, &task):
            if task < n_blocks:
                self.sum_visible(step, task)
            else:
                self.sum_losses(step)
        while claim(worker, n_panels, &task):
            if self.mode != UPDATE_ONLY:
                self.sum_hidden(step, task)
            if self.mode != GRADIENT_ONLY:
                self.track_hidden(task)
        while claim(worker, n_panels * n_parts, &task):
            self.update_weights(&decaying, task // n_parts, part(Span(0, n_blocks), n_parts, task % n_parts), worker)
        if self.mode == GRADIENT_ONLY:
            return
        while claim(worker, self.n_pieces, &task):
            self.update_piece(self.pieces[task], optimizer)
        cdef int n_drifts = n_panels + ceil_div(n_blocks, PIECE_LINES) if self.centred else 0
        while (self.layer.has_variance or self.outcome is not None or self.centred) and claim(
            worker, 1 + n_drifts, &task
        ):
            self.settle(task)
