"""The visible layer: unit types mixed by column."""

from libc.math cimport isnan

from fastrbm._native.batch cimport VISIBLE_DRAWS
from fastrbm._native.kernels cimport dot, kernels, round_up, subkey
from fastrbm._native.rows cimport list_row, row_of
from fastrbm._native.units.base cimport Activation, Probe, Unit


cdef void copy_members(Unit unit, const float* values, float* out) noexcept nogil:
    cdef int column, i
    for column in range(unit.n_columns):
        for i in range(unit.starts[column], unit.starts[column] + unit.sizes[column]):
            out[i] = values[i]


cdef void activate_members(Unit unit, Activation row, float* mean, float* draw) noexcept nogil:
    """Kernels want runs, so interleaved types compute a whole span and keep their part."""
    cdef Activation spare = row
    if unit.contiguous:
        unit.activate(&row)
        return
    spare.mean, spare.draw = mean, draw if row.draw != NULL else NULL
    unit.activate(&spare)
    copy_members(unit, mean, row.mean)
    if row.draw != NULL:
        copy_members(unit, draw, row.draw)


cdef double log_conditionals(Unit unit, Batch batch, const Probe* probe, int row) noexcept nogil:
    cdef const float* observed = batch.observed + row * batch.visible.stride
    cdef double total = 0
    cdef int column
    for column in range(unit.n_columns):
        if not (batch.info[row].has_gaps and isnan(observed[unit.starts[column]])):
            total += unit.log_conditional(batch.net, probe, column)
    return total


cdef class Layer(Owner):
    def __init__(self, Batch batch, list units):
        self.batch, self.n_types = batch, len(units)
        self.arrays.append(units)
        self.units = <void**>self.allocate(self.n_types * sizeof(void*))
        for i, unit in enumerate(units):
            self.units[i] = <void*><Unit?>unit
            self.has_variance |= unit.has_variance
        if self.has_variance:
            self.precision = self.floats(batch.visible.stride)
            self.base_precision = self.floats(batch.visible.stride)
            for unit in units:
                for j in range((<Unit>unit).n_columns if unit.has_variance else 0):
                    self.base_precision[(<Unit>unit).starts[j]] = 1
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        if self.has_variance:
            kernels.exp(self.batch.net.log_variance, -1, self.precision, self.batch.net.n_visible)

    cdef void activate(self, const Chain* chain, int row, float* field, Worker* worker) noexcept nogil:
        """Redraws a row from its field, or sets it to its mean."""
        if chain.clamp and not self.batch.info[row].has_gaps:
            return
        cdef int i, n = self.batch.net.n_visible
        cdef Py_ssize_t at = row * self.batch.visible.stride
        cdef float* units = row_of(&self.batch.visible, row)
        cdef const float* observed = self.batch.observed + at
        cdef Activation activation = Activation(
            field, self.precision, self.batch.info[row].beta,
            self.batch.key(chain.key, VISIBLE_DRAWS, row), units, NULL,
        )
        if chain.draw:
            activation.mean, activation.draw = self.batch.visible_temporary(worker, 0), units
        if activation.beta != 1:
            kernels.blend(field, activation.beta, self.batch.net.base_bias, 1 - activation.beta, field, n)
        for i in range(self.n_types):
            activation.key = subkey(activation.key, i)
            activate_members(<Unit>self.units[i], activation, self.batch.visible_temporary(worker, 1),
                             self.batch.visible_temporary(worker, 2))
        if chain.mean_sum != NULL:
            kernels.blend(chain.mean_sum + at, 1, activation.mean, 1, chain.mean_sum + at, n)
        if chain.clamp:
            for i in range(n):
                units[i] = units[i] if isnan(observed[i]) else observed[i]
        list_row(&self.batch.visible, row)

    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(self.n_types):
            total += (<Unit>self.units[i]).log_normaliser(field, precision)
        return total

    cdef double log_weight(self, int row, bint base) noexcept nogil:
        """The part of -E that depends on v alone, in the model or in its base."""
        cdef const float* units = row_of(&self.batch.visible, row)
        cdef const float* precision = self.base_precision if base else self.precision
        cdef double total = dot(units, self.batch.net.base_bias if base else self.batch.net.visible_bias,
                                round_up(self.batch.net.n_visible, 16))
        cdef int i
        for i in range(self.n_types):
            total -= (<Unit>self.units[i]).energy(units, precision)
        return total

    cdef double pseudo_likelihood(self, int row, Worker* worker) noexcept nogil:
        """sum over the observed columns of log p(column | the others)."""
        cdef Probe probe = Probe(
            row_of(&self.batch.visible, row), self.batch.field(row), self.precision,
            kernels.softplus_sum(self.batch.field(row), 1, NULL, 0, NULL, self.batch.net.n_hidden),
            self.batch.temporary(worker, 0),
        )
        cdef double total = 0
        cdef int i
        for i in range(self.n_types):
            total += log_conditionals(<Unit>self.units[i], self.batch, &probe, row)
        return total
