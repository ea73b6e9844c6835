"""Jobs on rows that do not interact: each thread takes whole chunks and works alone."""

from fastrbm._native.kernels cimport CELL_CLIPPED, CELL_INFINITE, CELL_MISSING, ceil_div
from fastrbm._native.team cimport claim, new_worker

cdef enum:
    CHUNK_ROWS = 192
    CHUNK_CELLS = 1 << 22  # bounds the buffers of very wide models
    SHORT_CHUNK_ROWS = 16


cdef class Chunks(Job):
    cdef int prepare(self, model, Source source, int64_t n_rows, int n_threads, int n_copies=1) except -1:
        """Each row takes `n_copies` rows of the batch."""
        cdef int64_t largest = max(1, min(
            <int64_t>CHUNK_ROWS,
            max(<int64_t>SHORT_CHUNK_ROWS, CHUNK_CELLS // (model.network.n_visible + model.network.n_hidden)),
        ) // n_copies)
        n_threads = max(1, min(n_threads, n_rows))
        # Equal chunks, and the same number for every thread.
        self.chunk_size = max(1, ceil_div(n_rows, n_threads * max(1, ceil_div(n_rows, n_threads * largest))))
        self.source, self.n_rows, self.n_copies = source, n_rows, n_copies
        self.machine = Machine(model, n_threads * self.chunk_size * n_copies, n_threads,
                               source is not None and source.lists_only)
        self.batch, self.head = self.machine.batch, self.machine.head
        if source is not None and (
            source.n_visible != self.batch.net.n_visible
            or source.n_targets not in (0, self.batch.n_targets)
        ):
            raise ValueError("The rows do not fit the network.")
        self.thread_flags = <int*>self.allocate(n_threads * sizeof(int))
        return 0

    cdef int write_to(self, out) except -1:
        self.result, self.out_is_double = out, out.itemsize == 8
        self.out_width = out.shape[1] if out.ndim == 2 else 1
        self.out = <char*>self.borrow(out, "d" if self.out_is_double else "f",
                                      self.n_rows * self.out_width, True)
        return 0

    def run(self):
        self.launch(self.batch.n_threads)
        return self.result

    def found(self):
        """Whether any cell was infinite, and whether any was clipped."""
        flags = 0
        for i in range(self.batch.n_threads):
            flags |= self.thread_flags[i]
        return bool(flags & CELL_INFINITE), bool(flags & CELL_CLIPPED)

    cdef bint load(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        """Returns whether any of the rows has gaps."""
        cdef int row, flags = 0
        for row in range(rows.first, rows.stop):
            flags |= self.source.load(first + row - rows.first, self.batch, row, worker)
            self.source.finish(self.batch, row, 0, 0)
        self.thread_flags[worker.index] |= flags
        return flags & CELL_MISSING

    cdef void write(self, int64_t number, const float* values, float factor) noexcept nogil:
        cdef Py_ssize_t i, width = self.out_width
        if self.out_is_double:
            for i in range(width):
                (<double*>self.out)[number * width + i] = values[i] * factor
        else:
            for i in range(width):
                (<float*>self.out)[number * width + i] = values[i] * factor

    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil:
        """Handles the rows numbered from `first`, in these rows of the batch."""

    cdef void work(self, Worker* worker) noexcept nogil:
        cdef Worker alone = new_worker(worker.index, 1, NULL)
        cdef int task, n, slot = worker.index * self.chunk_size * self.n_copies
        cdef int64_t first
        self.head.refresh(worker)
        while claim(worker, ceil_div(self.n_rows, self.chunk_size), &task):
            if not self.interrupted(worker):
                first = <int64_t>task * self.chunk_size
                n = min(<int64_t>self.chunk_size, self.n_rows - first)
                self.process(first, Span(slot, slot + n * self.n_copies), &alone)
