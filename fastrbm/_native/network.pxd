from fastrbm._native.kernels cimport BLOCK, round_up
from fastrbm._native.memory cimport Owner


cdef class Network(Owner):
    cdef readonly object values
    cdef readonly int n_visible, n_hidden, n_outputs
    cdef readonly bint packed
    cdef readonly Py_ssize_t n_weights, n_trained
    cdef dict sections
    cdef int width, panel_width, n_panels, n_blocks
    cdef Py_ssize_t stride, line_step, panel_step

    cdef float* weights
    cdef float* visible_bias
    cdef float* hidden_bias
    cdef float* log_variance
    cdef float* theta
    cdef float* beta
    cdef float* outcome_log_variance
    cdef float* base_bias
    cdef float* visible_mean
    cdef float* hidden_mean

    cdef float* start_of(self, str name) except NULL

    cdef inline float* line(self, int panel, int unit) noexcept nogil:
        return self.weights + panel * self.panel_step + unit * self.line_step

    cdef inline int lines_in(self, int block) noexcept nogil:
        """The visible units of a block, padded like a width."""
        return round_up(min(<int>BLOCK, self.n_visible - block * BLOCK), 16)

    cdef inline int width_of(self, int panel) noexcept nogil:
        return min(self.panel_width, self.width - panel * self.panel_width)
