"""What a type of visible unit provides. A new type is one module beside this one."""

from libc.math cimport exp, fabs, log1p

from fastrbm._native.kernels cimport kernels

import numpy as np


cdef double log_gain(Network net, const Probe* probe, int unit, float change) noexcept nogil:
    """How a.v + sum softplus(f) grows when `change` is added to one unit."""
    return change * net.visible_bias[unit] - probe.log_mass + kernels.softplus_sum(
        probe.field, 1, net.line(0, unit), change, NULL, net.n_hidden
    )


cdef double log_add(double x, double y) noexcept nogil:
    return max(x, y) + log1p(exp(-fabs(x - y)))


cdef class Unit(Owner):
    """The columns of one type: column i has `sizes[i]` units from `starts[i]`.

    A type also defines the static methods `base_bias(mean, n_rows)`, the field
    that fits the units' means, and `n_states(sizes)`, how many of the values
    0, 1, 2, ... each column takes.
    """

    def __init__(self, starts, sizes):
        self.n_columns = len(starts)
        self.starts = <int32_t*>self.borrow(starts, "i", self.n_columns)
        self.sizes = <int32_t*>self.borrow(sizes, "i", self.n_columns)
        self.first = self.starts[0]
        self.stop = self.starts[self.n_columns - 1] + self.sizes[self.n_columns - 1]
        self.contiguous = self.stop - self.first == np.sum(sizes)

    def __reduce__(self):
        return type(self), tuple(self.arrays)

    cdef void activate(self, const Activation* row) noexcept nogil:
        """Writes means and draws; may overwrite other types' units in first:stop."""

    cdef double log_normaliser(self, const float* field, const float* precision) noexcept nogil:
        """log of the sum, or integral, of the unnormalised p(v | field)."""
        return 0

    cdef double energy(self, const float* units, const float* precision) noexcept nogil:
        """The part of the energy that is not linear in v."""
        return 0

    cdef double log_conditional(self, Network net, const Probe* probe, int column) noexcept nogil:
        """log p(this column | all the others)."""
        return 0
