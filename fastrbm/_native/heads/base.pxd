from libc.math cimport isnan
from libc.stdint cimport uint64_t

from fastrbm._native.batch cimport Batch, Chain
from fastrbm._native.kernels cimport BLOCK, Product, kernels
from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network
from fastrbm._native.outcomes.base cimport Expansion, Outcome
from fastrbm._native.team cimport Span, Worker


cdef class Head(Owner):
    cdef Batch batch
    cdef Network net
    cdef Outcome outcome
    cdef Py_ssize_t stride  # of the arrays with one number per output
    cdef float* logits
    cdef float* residuals
    cdef float* diagonals
    cdef float* outers
    cdef float* variance_slopes
    cdef float* features

    cdef int bind(self, Batch batch) except -1
    cdef int prepare_posterior(self) except -1
    cdef int prepare_sweeps(self) except -1
    cdef void refresh(self, Worker* worker) noexcept nogil

    # Each of these takes at most SWEEP_ROWS rows, whose fields are up to date.
    cdef void predict(self, Span rows, Worker* worker) noexcept nogil
    cdef void hidden_means(self, Span rows, Worker* worker) noexcept nogil
    cdef void update_hidden(self, const Chain* chain, Span rows, Worker* worker) noexcept nogil
    cdef void posterior(self, Span rows, uint64_t key, Worker* worker) noexcept nogil
    cdef void discriminate(self, Span rows, float dropout, uint64_t key, Worker* worker) noexcept nogil
    cdef double log_mass(self, int row, float beta, Worker* worker) noexcept nogil
    cdef double log_mass_given_hidden(self, int row) noexcept nogil
    cdef double log_predictive(self, int row, Worker* worker) noexcept nogil
    cdef void absorb_label(self, int row, Worker* worker) noexcept nogil

    # The whole team calls these.
    cdef void add_generative_gradient(self, Span positive, Span negative, Network gradient,
                                      Worker* worker) noexcept nogil
    cdef void add_discriminative_gradient(self, Span rows, Network gradient,
                                          Worker* worker) noexcept nogil

    cdef void weigh(self, int row, const float* spread) noexcept nogil
    cdef void add_outer_products(self, const float* left, const float* right, Span rows, int panel,
                                 float* out) noexcept nogil
    cdef void add_bias_gradient(self, Span rows, Network gradient) noexcept nogil
    cdef void add_gradient(self, Span rows, Network gradient, Worker* worker) noexcept nogil

    cdef inline bint labelled(self, int row) noexcept nogil:
        return not isnan(self.batch.target(row)[0])

    cdef inline float* feature(self, int row) noexcept nogil:
        return self.features + row * self.batch.hidden.stride

    cdef inline Expansion expansion(self, int row) noexcept nogil:
        cdef Py_ssize_t at = row * self.stride
        return Expansion(self.residuals + at, self.diagonals + at, self.outers + at)

    cdef inline void project(self, const float* hidden, Span rows) noexcept nogil:
        """logits = theta h + beta, for rows of the hidden-sized matrix `hidden`."""
        kernels.dots(hidden + rows.first * self.batch.hidden.stride, self.batch.hidden.stride,
                     rows.stop - rows.first, self.net.theta, self.net.stride, BLOCK,
                     self.net.n_outputs, self.net.width, self.net.beta,
                     self.logits + rows.first * self.stride, self.stride)
