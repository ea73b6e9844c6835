"""The signed graph of the labels, held as one sum per class and never as a matrix."""

from libc.string cimport memset

from fastrbm._native.kernels cimport BLOCK, Product, dot, kernels, round_up
from fastrbm._native.machine cimport Machine
from fastrbm._native.network cimport Network
from fastrbm._native.outcomes.base cimport Expansion, Outcome
from fastrbm._native.team cimport Span, Worker, claim, claim_rows
from fastrbm._native.terms.base cimport Step
from fastrbm._native.terms.graph cimport Graph

from fastrbm._native.outcomes.softmax import Softmax

cdef float MEMORY = 0.95  # of a class's centre, each time one of its rows is seen


cdef class Signed(Graph):
    """Literally, phi is +1 within a class and -1 between classes, over the batch.

    Otherwise a row's edges go to the running centre of each class, with the weights
    [c = y] - softmax_c(-sharpness |h - centre_c|^2): its own class pulls, and the
    nearest rivals push hardest. `centres` is a Network whose theta holds them.
    """

    cdef Network centres
    cdef Outcome softmax
    cdef float sharpness
    cdef float* scratch
    cdef Py_ssize_t stride

    def __init__(self, float weight, bint literal, Network centres, float sharpness):
        self.weight, self.literal, self.centres, self.sharpness = weight, literal, centres, sharpness

    cdef int bind(self, Machine machine, Network gradient, int n_negative) except -1:
        self.softmax = Softmax()
        self.softmax.bind(self.centres)
        self.stride = round_up(self.centres.n_outputs, 16)
        self.scratch = self.floats(machine.batch.n_threads * 4 * self.stride)
        return Graph.bind(self, machine, gradient, n_negative)

    cdef inline float* centre(self, int row) noexcept nogil:
        return self.centres.theta + <int>self.batch.target(row)[0] * self.centres.stride

    cdef void gather(self, Step* step, Worker* worker) noexcept nogil:
        cdef Span rows
        cdef int task, row
        while self.literal and claim(worker, self.net.n_panels + 1, &task):
            if task == 0:
                self.count_batch(step.positive)
            else:
                self.sum_batch(step.positive, task - 1, worker)
        while not self.literal and claim(worker, self.centres.n_outputs, &task):
            self.centres.beta[task] = -dot(self.centres.theta + task * self.centres.stride,
                                           self.centres.theta + task * self.centres.stride,
                                           self.net.width) / 2
        while not self.literal and claim_rows(worker, step.positive, &rows):
            for row in range(rows.first, rows.stop):
                self.weigh_centres(row, worker)

    cdef void count_batch(self, Span rows) noexcept nogil:
        cdef float* counts = self.centres.beta
        cdef int row
        memset(counts, 0, self.centres.n_outputs * sizeof(float))
        for row in range(rows.first, rows.stop):
            counts[<int>self.batch.target(row)[0]] += 1
        for row in range(rows.first, rows.stop):
            self.degrees[row] = 2 * counts[<int>self.batch.target(row)[0]] - (rows.stop - rows.first) - 1

    cdef void sum_batch(self, Span rows, int panel, Worker* worker) noexcept nogil:
        """Twice the row's class, less all the classes, less the row itself."""
        cdef int row, first = panel * BLOCK, width = self.net.width_of(panel)
        cdef float* total = self.batch.temporary(worker, 0)
        cdef float* out
        memset(total, 0, width * sizeof(float))
        for row in range(rows.first, rows.stop):
            memset(self.centre(row) + first, 0, width * sizeof(float))
        for row in range(rows.first, rows.stop):
            out = self.centre(row) + first
            kernels.blend(out, 1, self.batch.mean(row) + first, 1, out, width)
            kernels.blend(total, 1, self.batch.mean(row) + first, 1, total, width)
        for row in range(rows.first, rows.stop):
            out = self.sum(row) + first
            kernels.blend(self.centre(row) + first, 2, total, -1, out, width)
            kernels.blend(out, 1, self.batch.mean(row) + first, -1, out, width)

    cdef void weigh_centres(self, int row, Worker* worker) noexcept nogil:
        """The edges sum to zero, so the degree stays 0."""
        cdef float* logits = self.scratch + worker.index * 4 * self.stride
        cdef Expansion edges = Expansion(logits + self.stride, logits + 2 * self.stride,
                                         logits + 3 * self.stride)
        cdef int n_classes = self.centres.n_outputs
        kernels.dots(self.batch.mean(row), 0, 1, self.centres.theta, self.centres.stride, BLOCK,
                     n_classes, self.net.width, self.centres.beta, logits, 0)
        kernels.blend(logits, self.sharpness, logits, self.sharpness, logits, n_classes)
        self.batch.info[row].loss = -self.softmax.expand(logits, self.batch.target(row), edges)
        cdef Product product = Product(self.centres.theta, self.centres.stride, self.net.width,
                                       NULL, 0, self.sum(row), 0)
        kernels.dense_product(&product, edges.residual, 0, 1, 1, n_classes)

    cdef void remember(self, Step* step, Worker* worker) noexcept nogil:
        cdef int panel, row
        cdef float* centre
        while not self.literal and claim(worker, self.net.n_panels, &panel):
            for row in range(step.positive.first, step.positive.stop):
                if self.batch.info[row].weight > 0:
                    centre = self.centre(row) + panel * BLOCK
                    kernels.blend(centre, MEMORY, self.batch.mean(row) + panel * BLOCK, 1 - MEMORY,
                                  centre, self.net.width_of(panel))
