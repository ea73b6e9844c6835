"""All of a model's numbers in one float32 vector, so that one optimiser serves them."""

from libc.stdint cimport uint64_t

from fastrbm._native.kernels cimport ceil_div, kernels, scale, subkey
from fastrbm._native.memory cimport address

import numpy as np

from fastrbm._native.memory import aligned_floats


cdef class Network(Owner):
    """Sections of `values`, zero-padded to whole blocks.

    The weights are visible x hidden. When `packed`, they are cut into panels of
    BLOCK hidden units, each contiguous. The sections from `base_bias` on are not
    trained: the independent model that tempering starts from, and the offsets
    for centring.
    """

    def __init__(self, int n_visible, int n_hidden, int n_outputs, bint packed=False, values=None):
        self.n_visible, self.n_hidden, self.n_outputs = n_visible, n_hidden, n_outputs
        self.packed = packed
        self.width = round_up(n_hidden, 16)
        self.panel_width = min(<int>BLOCK, self.width)
        self.n_panels = ceil_div(n_hidden, BLOCK)
        self.n_blocks = ceil_div(n_visible, BLOCK)
        self.stride = self.n_panels * self.panel_width
        cdef Py_ssize_t size = 0, n_lines = round_up(n_visible, 16)
        self.line_step = self.panel_width if packed else self.stride
        self.panel_step = self.panel_width * (n_lines if packed else 1)

        self.sections = {}
        for name, length in [
            ("weights", n_lines * self.stride),
            ("visible_bias", n_visible),
            ("hidden_bias", n_hidden),
            ("log_variance", n_visible),
            ("theta", n_outputs * self.stride),
            ("beta", n_outputs),
            ("outcome_log_variance", n_outputs),
            ("base_bias", n_visible),
            ("visible_mean", n_visible),
            ("hidden_mean", n_hidden),
        ]:
            self.sections[name] = slice(size, size + length)
            size += round_up(length, BLOCK)
        self.n_weights = self.sections["visible_bias"].start
        self.n_trained = self.sections["base_bias"].start

        self.values = aligned_floats(size + BLOCK) if values is None else np.require(values, None, "A")
        self.weights = <float*>self.borrow(self.values, "f", size + BLOCK)
        self.visible_bias = self.start_of("visible_bias")
        self.hidden_bias = self.start_of("hidden_bias")
        self.log_variance = self.start_of("log_variance")
        self.theta = self.start_of("theta")
        self.beta = self.start_of("beta")
        self.outcome_log_variance = self.start_of("outcome_log_variance")
        self.base_bias = self.start_of("base_bias")
        self.visible_mean = self.start_of("visible_mean")
        self.hidden_mean = self.start_of("hidden_mean")

    cdef float* start_of(self, str name) except NULL:
        return <float*>address(self.values) + <Py_ssize_t>self.sections[name].start

    def __reduce__(self):
        return Network, (self.n_visible, self.n_hidden, self.n_outputs, self.packed, self.values)

    def section(self, str name):
        return self.sections[name]

    def __getitem__(self, str name):
        """A view of one section, without its padding."""
        view = self.values[self.sections[name]]
        if name == "weights":
            if self.packed:
                raise ValueError("Packed weights have no matrix view.")
            return view.reshape(-1, self.stride)[:self.n_visible, :self.n_hidden]
        if name == "theta":
            return view.reshape(-1, self.stride)[:, :self.n_hidden]
        return view

    def randomise(self, uint64_t seed, float deviation):
        """Normal weights of this deviation, and theta of 0.01, in a network that is not packed."""
        cdef Py_ssize_t i
        cdef float* line
        for i in range(self.n_visible + self.n_outputs):
            line = self.line(0, i) if i < self.n_visible else self.theta + (i - self.n_visible) * self.stride
            kernels.normal(subkey(~seed, i), line, self.n_hidden)
            scale(line, deviation if i < self.n_visible else 0.01, line, self.n_hidden)

    def panels(self):
        """The weights as (panel, visible unit, hidden unit in the panel)."""
        view = self.values[self.sections["weights"]]
        if self.packed:
            return view.reshape(self.n_panels, -1, self.panel_width)
        return view.reshape(-1, self.n_panels, self.panel_width).transpose(1, 0, 2)

    def copy(self, bint packed=False):
        if packed == self.packed:
            values = aligned_floats(len(self.values), False)
            values[:] = self.values
            return Network(self.n_visible, self.n_hidden, self.n_outputs, packed, values)
        cdef Network other = Network(self.n_visible, self.n_hidden, self.n_outputs, packed)
        np.copyto(other.panels(), self.panels())
        other.values[self.n_weights:] = self.values[self.n_weights:]
        return other
