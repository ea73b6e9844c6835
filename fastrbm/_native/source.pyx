"""Reads the user's rows into a batch, in place, whatever their dtype and layout."""

from libc.math cimport NAN, isnan
from libc.string cimport memcpy, memset

from fastrbm._native.batch cimport INPUT_DROPOUT
from fastrbm._native.kernels cimport BLOCK, CELL_MISSING, Entry, fetch_to_read, kernels, uniform_at
from fastrbm._native.memory cimport address
from fastrbm._native.rows cimport list_row, row_of

import numpy as np

cdef enum:
    RUN = 128  # stored cells of a sparse row that are scaled at a time


cdef inline int64_t index_at(const void* array, bint wide, int64_t position) noexcept nogil:
    return (<const int64_t*>array)[position] if wide else (<const int32_t*>array)[position]


cdef inline Scaling lay_out(double* wide, float* narrow, Py_ssize_t n_wide, Py_ssize_t n_narrow) noexcept nogil:
    return Scaling(wide, wide + n_wide, narrow, narrow + n_narrow, narrow + 2 * n_narrow, narrow + 3 * n_narrow)


cdef void mark_blocks(Batch batch, int row, int n_entries) noexcept nogil:
    cdef const Entry* entries = batch.visible.entries + row * batch.visible.entry_stride
    cdef int32_t* marks = batch.visible.marks + row * batch.visible.mark_stride
    cdef int i
    memset(marks, 0, batch.visible.mark_stride * sizeof(int32_t))
    for i in range(n_entries):
        marks[entries[i].index // BLOCK + 1] += 1
    for i in range(batch.net.n_blocks):
        marks[i + 1] += marks[i]


cdef class Source(Owner):
    """`X` is an array, or CSR with checked, sorted indices. `lists_only` asks that
    sparse rows skip their dense form, which is granted if zeros stay zeros."""

    def __init__(self, X, encoding, targets=None, weights=None, bint lists_only=False):
        self.n_rows, self.n_columns = X.shape
        self.n_visible = encoding.n_visible
        self.rescaled, self.warped = encoding.rescaled, encoding.warped
        cdef Py_ssize_t padded = self.n_columns + 16
        cdef double* wide = <double*>self.borrow(encoding.affine, "d", 2 * self.n_columns)
        cdef float* narrow = <float*>self.borrow(encoding.bounds, "f", 4 * padded)
        self.scaling = lay_out(wide, narrow, self.n_columns, padded)
        if encoding.has_categories:
            self.levels = <int32_t*>self.borrow(encoding.levels, "i", self.n_columns)

        cdef double zero = 0
        cells = X if isinstance(X, np.ndarray) else X.data
        self.arrays.append(cells)
        self.data = address(cells)
        self.column_step = cells.strides[cells.ndim - 1]
        if cells is X:
            self.row_step = X.strides[0]
        else:
            self.wide_indices = X.indices.itemsize == 8
            code = X.indices.dtype.char
            self.indptr = self.borrow(X.indptr, code, self.n_rows + 1)
            self.indices = self.borrow(X.indices, code, X.nnz)
            self.zeros = self.floats(self.n_columns)
            self.type = b"d"
            self.encode(<char*>&zero, 0, &self.scaling, self.zeros, self.n_columns)
            self.lists_only = lists_only and self.levels == NULL
            for column in range(self.n_columns):
                self.lists_only &= self.zeros[column] == 0
        self.type = ord(cells.dtype.char)

        if targets is not None:
            self.n_targets = targets.shape[1]
            self.targets = <float*>self.borrow(targets, "f", self.n_rows * self.n_targets)
        if weights is not None:
            self.weights = <float*>self.borrow(weights, "f", self.n_rows)

    cdef int encode(self, const char* cells, Py_ssize_t step, const Scaling* scaling,
                    float* out, int n) noexcept nogil:
        kernels.convert(self.type, cells, step, scaling.offset if self.rescaled else NULL,
                        scaling.scale, out, n)
        if self.warped:
            kernels.warp(out, scaling.gain, scaling.shift, n)
        return kernels.clip(out, scaling.low, scaling.high, n)

    cdef int load_sparse(self, int64_t number, Batch batch, int row, float* cells) noexcept nogil:
        cdef double wide[2 * RUN]
        cdef float narrow[5 * RUN]
        cdef int columns[RUN]
        cdef Scaling run = lay_out(wide, narrow, RUN, RUN)
        cdef float* values = &narrow[4 * RUN]
        cdef int64_t first = index_at(self.indptr, self.wide_indices, number)
        cdef int64_t stop = index_at(self.indptr, self.wide_indices, number + 1)
        cdef int i, n, column, flags = 0, n_entries = 0
        if not self.lists_only:
            memcpy(cells, self.zeros, self.n_columns * sizeof(float))
        while first < stop:
            n = min(<int64_t>RUN, stop - first)
            for i in range(n):
                columns[i] = column = index_at(self.indices, self.wide_indices, first + i)
                run.offset[i], run.scale[i] = self.scaling.offset[column], self.scaling.scale[column]
                run.low[i], run.high[i] = self.scaling.low[column], self.scaling.high[column]
                if self.warped:
                    run.gain[i], run.shift[i] = self.scaling.gain[column], self.scaling.shift[column]
            flags |= self.encode(self.data + first * self.column_step, self.column_step, &run, values, n)
            for i in range(n):
                if not self.lists_only:
                    cells[columns[i]] = values[i]
                elif values[i] != 0:
                    batch.visible.entries[row * batch.visible.entry_stride + n_entries] = Entry(
                        columns[i], values[i]
                    )
                    n_entries += 1
            first += n
        if self.lists_only:
            mark_blocks(batch, row, n_entries)
        return flags

    cdef int expand(self, const float* cells, float* out) noexcept nogil:
        """One-hot units for the coded columns. An unknown code is a missing cell."""
        cdef int column, level, n_levels, flags = 0
        cdef float code
        memset(out, 0, self.n_visible * sizeof(float))
        for column in range(self.n_columns):
            code, n_levels = cells[column], self.levels[column]
            if n_levels == 0:
                out[0] = code
            elif 0 <= code < n_levels and code == <int>code:
                out[<int>code] = 1
            else:
                flags = CELL_MISSING
                for level in range(n_levels):
                    out[level] = NAN
            out += max(n_levels, 1)
        return flags

    cdef void fetch(self, int64_t number) noexcept nogil:
        """Starts a row on its way from memory; the processor streams the rest by itself."""
        if self.indptr == NULL:
            fetch_to_read(self.data + number * self.row_step, min(512, self.n_columns * self.column_step + 63))

    cdef int load(self, int64_t number, Batch batch, int row, Worker* worker) noexcept nogil:
        """Missing units start at their means. Call `finish` before any product."""
        cdef float* units = row_of(&batch.visible, row)
        cdef float* cells = units if self.levels == NULL else batch.visible_temporary(worker, 0)
        cdef int i, flags
        if self.indptr != NULL:
            flags = self.load_sparse(number, batch, row, cells)
        else:
            flags = self.encode(self.data + number * self.row_step, self.column_step,
                                &self.scaling, cells, self.n_columns)
        if self.levels != NULL:
            flags |= self.expand(cells, units)

        batch.info[row].number = number
        batch.info[row].weight = 1 if self.weights == NULL else self.weights[number]
        batch.info[row].has_gaps = flags & CELL_MISSING
        if flags & CELL_MISSING:
            memcpy(batch.observed + row * batch.visible.stride, units, self.n_visible * sizeof(float))
            for i in range(self.n_visible):
                units[i] = batch.net.visible_mean[i] if isnan(units[i]) else units[i]
        for i in range(batch.n_targets):
            batch.target(row)[i] = (
                NAN if self.targets == NULL else self.targets[number * self.n_targets + i]
            )
        return flags

    cdef void finish(self, Batch batch, int row, float dropout, uint64_t key) noexcept nogil:
        """Drops inputs, the same ones in either form of the row, and lists the rest."""
        cdef float* units = row_of(&batch.visible, row)
        cdef Entry* entries
        cdef int i, kept = 0
        cdef float gain = <float>1 / (<float>1 - dropout)
        key = batch.key(key, INPUT_DROPOUT, row)
        if not self.lists_only:
            if dropout > 0:
                kernels.dropout(units, dropout, key, units, self.n_visible)
            list_row(&batch.visible, row)
        elif dropout > 0:
            entries = batch.visible.entries + row * batch.visible.entry_stride
            for i in range(batch.visible.marks[(row + 1) * batch.visible.mark_stride - 1]):
                entries[kept] = Entry(entries[i].index, entries[i].value * gain)
                kept += uniform_at(key, entries[i].index) >= dropout
            mark_blocks(batch, row, kept)
