"""The rows being worked on."""

from libc.stdint cimport int32_t

from fastrbm._native.kernels cimport BLOCK, Entry, ceil_div, round_up


cdef class Batch(Owner):
    """With `lists_only`, loaded rows have no dense form. With `dense_only`, they get no lists."""

    def __init__(self, Network net, int capacity, int n_threads, int n_targets,
                 bint lists_only, bint dense_only):
        self.net, self.capacity, self.n_threads = net, capacity, n_threads
        self.n_targets = n_targets
        self.lay_out(&self.visible, capacity, net.n_visible,
                     lists_only or (net.n_hidden > LISTS_ABOVE and not dense_only))
        self.visible.has_dense = not lists_only
        self.lay_out(&self.hidden, capacity, net.n_hidden, net.n_visible > LISTS_ABOVE)
        self.observed = <float*>self.reserve(capacity * self.visible.stride * sizeof(float))
        self.visible_fields = <float*>self.reserve(capacity * self.visible.stride * sizeof(float))
        self.fields, self.means = self.hidden_matrix(), self.hidden_matrix()
        self.targets = self.floats(<Py_ssize_t>capacity * n_targets)
        self.scratch_stride = N_TEMPORARIES * self.hidden.stride + 3 * self.visible.stride
        self.scratch = self.floats(n_threads * self.scratch_stride)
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
            matrix.entries = <Entry*>self.reserve(n_rows * matrix.entry_stride * sizeof(Entry))
            matrix.marks = <int32_t*>self.allocate(n_rows * matrix.mark_stride * sizeof(int32_t))
        return 0

    cdef float* hidden_matrix(self) except NULL:
        return self.floats(self.capacity * self.hidden.stride)
