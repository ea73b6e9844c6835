"""Sequential Gibbs for p(h | v, y): turns rows into vector lanes and back."""

from libc.math cimport fabsf
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fastrbm._native.batch cimport SWEEP_DRAWS
from fastrbm._native.kernels cimport BLOCK, SWEEP_ROWS, Sweep, kernels, scale
from fastrbm._native.rows cimport row_of


cdef class Sweeper(Owner):
    def __init__(self, Head head):
        self.head = head
        self.raised = self.floats(head.net.n_outputs * head.net.stride)
        self.lowered = self.floats(head.net.n_outputs * head.net.stride)
        self.reach = self.floats(head.net.stride)
        self.scratch_stride = SWEEP_ROWS * (4 * <Py_ssize_t>head.net.width + 4 * head.net.n_outputs + 3)
        self.scratch = self.floats(head.batch.n_threads * self.scratch_stride)

    cdef void refresh(self, int panel) noexcept nogil:
        cdef int c, k, width = self.head.net.width_of(panel)
        cdef float* reach = self.reach + panel * BLOCK
        cdef Py_ssize_t at
        memset(reach, 0, width * sizeof(float))
        for c in range(self.head.net.n_outputs):
            at = c * self.head.net.stride + panel * BLOCK
            kernels.exp(self.head.net.theta + at, 1, self.raised + at, width)
            kernels.exp(self.head.net.theta + at, -1, self.lowered + at, width)
            for k in range(width):
                reach[k] = max(reach[k], fabsf(self.head.net.theta[at + k]))

    cdef void run(self, Span rows, float strength, uint64_t key, int n_sweeps, int burn_in,
                  Worker* worker) noexcept nogil:
        """Advances the rows' hidden states, and averages their conditionals into the means."""
        cdef int row, lane, c, n_hidden = self.head.net.n_hidden, n_outputs = self.head.net.n_outputs
        cdef Py_ssize_t width = self.head.net.width, size = SWEEP_ROWS * width
        cdef float* by_row = self.scratch + worker.index * self.scratch_stride
        cdef float beta
        cdef uint64_t row_key
        cdef Sweep sweep
        sweep.n_hidden, sweep.n_outputs = n_hidden, n_outputs
        sweep.n_sweeps, sweep.burn_in = n_sweeps, burn_in
        sweep.stride, sweep.theta = self.head.net.stride, self.head.net.theta
        sweep.raised, sweep.lowered, sweep.reach = self.raised, self.lowered, self.reach
        sweep.field, sweep.state, sweep.total = by_row + size, by_row + 2 * size, by_row + 3 * size
        sweep.logits = by_row + 4 * size
        sweep.target = sweep.logits + SWEEP_ROWS * n_outputs
        sweep.scratch = sweep.target + SWEEP_ROWS * n_outputs
        sweep.strength = sweep.scratch + 2 * SWEEP_ROWS * n_outputs
        sweep.keys = <uint32_t*>(sweep.strength + SWEEP_ROWS)
        memset(sweep.total, 0, size * sizeof(float))

        self.head.project(self.head.batch.hidden.dense, rows)
        for lane in range(SWEEP_ROWS):
            row = min(rows.first + lane, rows.stop - 1)  # spare lanes repeat the last row
            beta = self.head.batch.info[row].beta
            row_key = self.head.batch.key(key, SWEEP_DRAWS, row)
            sweep.keys[lane], sweep.keys[SWEEP_ROWS + lane] = row_key, row_key >> 32
            scale(self.head.batch.field(row), beta, by_row + lane * width, width)
            sweep.strength[lane] = beta * strength if self.head.labelled(row) else 0
            if self.head.labelled(row):
                self.head.outcome.tilt(self.head.batch.target(row), beta * strength, by_row + lane * width)
            for c in range(n_outputs):
                sweep.logits[c * SWEEP_ROWS + lane] = self.head.logits[row * self.head.stride + c]
            for c in range(self.head.batch.n_targets):
                sweep.target[c * SWEEP_ROWS + lane] = (
                    self.head.batch.target(row)[c] if self.head.labelled(row) else 0
                )
        kernels.transpose(by_row, width, SWEEP_ROWS, width, sweep.field, SWEEP_ROWS)
        for row in range(rows.first, rows.stop):
            memcpy(by_row + (row - rows.first) * width, row_of(&self.head.batch.hidden, row),
                   width * sizeof(float))
        kernels.transpose(by_row, width, SWEEP_ROWS, width, sweep.state, SWEEP_ROWS)

        self.head.outcome.sweep(&sweep)

        kernels.transpose(sweep.state, SWEEP_ROWS, width, SWEEP_ROWS, by_row, width)
        kernels.transpose(sweep.total, SWEEP_ROWS, width, SWEEP_ROWS, sweep.field, width)
        for row in range(rows.first, rows.stop):
            lane = row - rows.first
            memcpy(row_of(&self.head.batch.hidden, row), by_row + lane * width, n_hidden * sizeof(float))
            scale(sweep.field + lane * width, 1.0 / (n_sweeps - burn_in), self.head.batch.mean(row), n_hidden)
            for c in range(n_outputs):
                self.head.logits[row * self.head.stride + c] = sweep.logits[c * SWEEP_ROWS + lane]
