"""What a term of the objective provides. A new term is one module beside this one."""


cdef class Term(Owner):
    """A term writes d objective / d field into each row's coefficients, so that one
    stacked product gives the weight gradient. Other gradients go in `gradient`."""

    cdef int bind(self, Machine machine, Network gradient, int n_negative) except -1:
        """The first `n_negative` rows of the batch are kept for the sampler."""
        self.machine, self.batch, self.net = machine, machine.batch, machine.net
        self.gradient = gradient
        return 0

    cdef void add(self, Step* step, Worker* worker) noexcept nogil:
        """The whole team calls this, once the data rows have their fields."""
