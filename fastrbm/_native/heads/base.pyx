"""How an outcome is tied to the hidden layer. This base is a machine with none."""

from libc.string cimport memcpy

from fastrbm._native.batch cimport HIDDEN_DRAWS
from fastrbm._native.kernels cimport round_up
from fastrbm._native.rows cimport list_row, row_of
from fastrbm._native.team cimport claim


cdef class Head(Owner):
    """The gradient of theta is a sum over rows of residual x feature."""

    def __init__(self, Outcome outcome=None):
        self.outcome = outcome

    cdef int bind(self, Batch batch) except -1:
        self.batch, self.net = batch, batch.net
        if self.outcome is None:
            return 0
        self.outcome.refresh()
        self.stride = round_up(self.net.n_outputs, 16)
        cdef Py_ssize_t size = batch.capacity * self.stride
        self.logits = self.floats(5 * size)
        self.residuals, self.diagonals = self.logits + size, self.logits + 2 * size
        self.outers, self.variance_slopes = self.logits + 3 * size, self.logits + 4 * size
        self.features = batch.hidden_matrix()
        return 0

    cdef int prepare_posterior(self) except -1:
        """Takes the memory that `posterior` needs; `refresh` must follow."""
        return 0

    cdef int prepare_sweeps(self) except -1:
        """The same, for chains that are given their outcome."""
        return 0

    cdef void refresh(self, Worker* worker) noexcept nogil:
        """Rebuilds whatever is derived from theta. The whole team calls this."""

    cdef void predict(self, Span rows, Worker* worker) noexcept nogil:
        """Writes the logits of p(y | v)."""

    cdef void hidden_means(self, Span rows, Worker* worker) noexcept nogil:
        """means = E[h | v]."""
        cdef int row
        for row in range(rows.first, rows.stop):
            kernels.sigmoid(self.batch.field(row), 1, self.batch.mean(row), self.net.n_hidden)

    cdef void update_hidden(self, const Chain* chain, Span rows, Worker* worker) noexcept nogil:
        """The hidden half of a Gibbs step."""
        cdef int row
        cdef float* state
        if not chain.draw:
            self.hidden_means(rows, worker)
        for row in range(rows.first, rows.stop):
            state = row_of(&self.batch.hidden, row)
            if chain.draw:
                kernels.bernoulli(self.batch.field(row), self.batch.info[row].beta,
                                  self.batch.key(chain.key, HIDDEN_DRAWS, row),
                                  self.batch.mean(row), state, self.net.n_hidden)
            else:
                memcpy(state, self.batch.mean(row), self.net.n_hidden * sizeof(float))
            list_row(&self.batch.hidden, row)

    cdef void posterior(self, Span rows, uint64_t key, Worker* worker) noexcept nogil:
        """means = E[h | v, y], with the residuals and features of log p(v, y)."""
        self.hidden_means(rows, worker)

    cdef void discriminate(self, Span rows, float dropout, uint64_t key, Worker* worker) noexcept nogil:
        """coefficients = d log p(y | v) / d field, with its residuals and features."""

    cdef double log_mass(self, int row, float beta, Worker* worker) noexcept nogil:
        """The part of log p*(v) that comes from summing out all but v."""
        return kernels.softplus_sum(self.batch.field(row), beta, NULL, 0, NULL, self.net.n_hidden)

    cdef double log_mass_given_hidden(self, int row) noexcept nogil:
        """What summing out the outcome adds to log p*(h)."""
        return 0

    cdef double log_predictive(self, int row, Worker* worker) noexcept nogil:
        """log p(y | v) under the joint model."""
        return 0

    cdef void absorb_label(self, int row, Worker* worker) noexcept nogil:
        """Changes the field so that it alone describes p(v) near this row."""

    cdef void add_generative_gradient(self, Span positive, Span negative, Network gradient,
                                      Worker* worker) noexcept nogil:
        pass

    cdef void add_discriminative_gradient(self, Span rows, Network gradient,
                                          Worker* worker) noexcept nogil:
        self.add_gradient(rows, gradient, worker)

    cdef void weigh(self, int row, const float* spread) noexcept nogil:
        """Scales a row's expansion by its weight, once nothing else needs it."""
        cdef Expansion at = self.expansion(row)
        cdef float* variance_slope = self.variance_slopes + row * self.stride
        cdef float weight = self.batch.info[row].weight
        cdef int c
        self.outcome.variance_slope(at, spread, variance_slope)
        for c in range(self.net.n_outputs):
            variance_slope[c] *= weight
            at.residual[c] *= weight
            at.diagonal[c] *= weight
            at.outer[c] *= weight

    cdef void add_outer_products(self, const float* left, const float* right, Span rows, int panel,
                                 float* out) noexcept nogil:
        """out[c, k] += sum over rows of left[c] right[k], in one panel of a theta-shaped `out`."""
        out += panel * BLOCK
        cdef Product product = Product(
            right + rows.first * self.batch.hidden.stride + panel * BLOCK, self.batch.hidden.stride,
            self.net.width_of(panel), out, self.net.stride, out, self.net.stride,
        )
        kernels.dense_product(&product, left + rows.first * self.stride, 1, self.stride,
                              self.net.n_outputs, rows.stop - rows.first)

    cdef void add_bias_gradient(self, Span rows, Network gradient) noexcept nogil:
        cdef int row, c
        for row in range(rows.first, rows.stop):
            for c in range(self.net.n_outputs):
                gradient.beta[c] += self.residuals[row * self.stride + c]
                gradient.outcome_log_variance[c] += self.variance_slopes[row * self.stride + c]

    cdef void add_gradient(self, Span rows, Network gradient, Worker* worker) noexcept nogil:
        cdef int task
        while claim(worker, self.net.n_panels + 1, &task):
            if task == 0:
                self.add_bias_gradient(rows, gradient)
            else:
                self.add_outer_products(self.residuals, self.features, rows, task - 1, gradient.theta)
