"""The supervised RBM's outcome, p(y | h): directed, so it leaves p(v, h) alone."""

from libc.math cimport INFINITY, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastrbm._native.batch cimport HIDDEN_DRAWS, HIDDEN_DROPOUT, Chain
from fastrbm._native.heads.base cimport Head
from fastrbm._native.heads.mean_field cimport SLOPE, SPREAD, MeanField
from fastrbm._native.heads.sweeper cimport Sweeper
from fastrbm._native.kernels cimport BLOCK, Product, dot, kernels, subkey
from fastrbm._native.network cimport Network
from fastrbm._native.outcomes.base cimport Outcome
from fastrbm._native.rows cimport list_row, row_of
from fastrbm._native.team cimport Span, Worker, claim
from fastrbm._native.units.base cimport log_add

cdef enum:
    ENUMERATE_UP_TO = 16  # hidden units, for p(y | v)
    PREDICTIVE_DRAWS = 1000


cdef class Directed(Head):
    cdef int order  # of the mean field; 0 for Gibbs
    cdef int n_sweeps
    cdef float tolerance
    cdef MeanField mean_field
    cdef Sweeper sweeper
    cdef float* curvatures

    def __init__(self, Outcome outcome, str inference, float tolerance, int n_sweeps):
        self.outcome, self.order = outcome, ["gibbs", "mf1", "mf2"].index(inference)
        self.tolerance, self.n_sweeps = tolerance, n_sweeps

    cdef int prepare_posterior(self) except -1:
        if self.order == 0:
            return self.prepare_sweeps()
        self.mean_field = MeanField(self, self.tolerance, self.order == 2)
        if self.order == 2:
            self.curvatures = self.floats(self.net.n_outputs * self.net.stride)
        return 0

    cdef int prepare_sweeps(self) except -1:
        self.sweeper = Sweeper(self)
        return 0

    cdef void refresh(self, Worker* worker) noexcept nogil:
        cdef int task, output
        while self.sweeper is not None and claim(worker, self.net.n_panels, &task):
            self.sweeper.refresh(task)
        while self.mean_field is not None and claim(worker, (self.net.n_outputs + 15) // 16, &task):
            for output in range(16 * task, min(16 * task + 16, self.net.n_outputs)):
                self.mean_field.refresh(output)

    cdef void predict(self, Span rows, Worker* worker) noexcept nogil:
        # The paper's predictor: p(y | v) ~ p(y | E[h | v]).
        self.hidden_means(rows, worker)
        self.project(self.batch.means, rows)

    cdef void update_hidden(self, const Chain* chain, Span rows, Worker* worker) noexcept nogil:
        cdef int row
        if chain.strength == 0 or chain.fresh:
            Head.update_hidden(self, chain, rows, worker)
        if chain.strength == 0:
            return
        self.sweeper.run(rows, chain.strength, chain.key, 1, 0, worker)
        for row in range(rows.first, rows.stop):
            list_row(&self.batch.hidden, row)
            self.batch.info[row].label_energy = 0
            if self.labelled(row):
                self.batch.info[row].label_energy = chain.strength * self.outcome.expand(
                    self.logits + row * self.stride, self.batch.target(row), self.expansion(row)
                )

    cdef void posterior(self, Span rows, uint64_t key, Worker* worker) noexcept nogil:
        cdef int row, c, n_hidden = self.net.n_hidden
        cdef float* logits
        cdef const float* feature
        cdef const float* spread = NULL
        self.predict(rows, worker)
        for row in range(rows.first, rows.stop):
            if self.labelled(row):
                self.batch.info[row].loss = -self.outcome.expand(
                    self.logits + row * self.stride, self.batch.target(row), self.expansion(row)
                )
            if self.order == 0:
                kernels.threshold(self.batch.mean(row), self.batch.key(key, HIDDEN_DRAWS, row),
                                  row_of(&self.batch.hidden, row), n_hidden)
        if self.order == 0:
            self.sweeper.run(rows, 1, key, self.n_sweeps, min(self.n_sweeps // 2, 10), worker)

        for row in range(rows.first, rows.stop):
            logits, feature = self.logits + row * self.stride, self.batch.mean(row)
            if not self.labelled(row):
                self.silence(row)
                continue
            if self.order == 0:
                # The residual is not linear in h, so it goes with a draw and not with the mean.
                feature = row_of(&self.batch.hidden, row)
                self.outcome.expand(logits, self.batch.target(row), self.expansion(row))
            else:
                self.outcome.first_guess(self.batch.target(row), logits)
            if self.order == 1:
                self.mean_field.first_order(row, self.batch.field(row), worker)
            elif self.order == 2:
                self.mean_field.second_order(row, worker)
                spread = self.mean_field.vector(worker, SPREAD)
            memcpy(self.feature(row), feature, n_hidden * sizeof(float))
            self.weigh(row, spread)
            for c in range(self.net.n_outputs if self.order == 2 else 0):
                self.residuals[row * self.stride + c] += (
                    self.batch.info[row].weight * self.mean_field.vector(worker, SLOPE)[c]
                )

    cdef void silence(self, int row) noexcept nogil:
        """A row without its outcome says nothing about theta."""
        cdef Py_ssize_t at = row * self.stride, size = self.stride * sizeof(float)
        self.batch.info[row].loss = 0
        memset(self.residuals + at, 0, size)
        memset(self.diagonals + at, 0, size)
        memset(self.outers + at, 0, size)
        memset(self.variance_slopes + at, 0, size)

    cdef void add_generative_gradient(self, Span positive, Span negative, Network gradient,
                                      Worker* worker) noexcept nogil:
        cdef int panel, c
        cdef Py_ssize_t k, first
        self.add_gradient(positive, gradient, worker)
        # -dT/dtheta_kc, beyond its path through z: outer_c s_k m_k - diagonal_c s_k theta_kc
        while self.order == 2 and claim(worker, self.net.n_panels, &panel):
            self.add_outer_products(self.outers, self.mean_field.mixtures, positive, panel, gradient.theta)
            self.add_outer_products(self.diagonals, self.mean_field.variances, positive, panel, self.curvatures)
            for c in range(self.net.n_outputs):
                first = c * self.net.stride + panel * BLOCK
                for k in range(first, first + self.net.width_of(panel)):
                    gradient.theta[k] -= self.curvatures[k] * self.net.theta[k]
                    self.curvatures[k] = 0

    cdef void discriminate(self, Span rows, float dropout, uint64_t key, Worker* worker) noexcept nogil:
        cdef int row, k
        cdef const float* mean
        cdef const float* feature
        cdef float* coefficient
        self.hidden_means(rows, worker)
        for row in range(rows.first, rows.stop):
            kernels.dropout(self.batch.mean(row), dropout, self.batch.key(key, HIDDEN_DROPOUT, row),
                            self.feature(row), self.net.n_hidden)
        self.project(self.features, rows)
        for row in range(rows.first, rows.stop):
            self.batch.info[row].loss = -self.outcome.expand(
                self.logits + row * self.stride, self.batch.target(row), self.expansion(row)
            )
            self.weigh(row, NULL)
        cdef Product product = Product(self.net.theta, self.net.stride, self.net.width, NULL, 0,
                                       self.batch.coefficient(rows.first), self.batch.hidden.stride)
        kernels.dense_product(&product, self.residuals + rows.first * self.stride, self.stride, 1,
                              rows.stop - rows.first, self.net.n_outputs)
        for row in range(rows.first, rows.stop):
            mean, feature, coefficient = self.batch.mean(row), self.feature(row), self.batch.coefficient(row)
            for k in range(self.net.n_hidden):
                coefficient[k] *= feature[k] * (<float>1 - mean[k])

    cdef double log_predictive(self, int row, Worker* worker) noexcept nogil:
        """log E[p(y | h)] over p(h | v): a sum over all h if they are few, else over draws."""
        cdef int number, k, n_hidden = self.net.n_hidden
        cdef bint exact = n_hidden <= ENUMERATE_UP_TO
        cdef float* state = row_of(&self.batch.hidden, row)
        cdef double total = -INFINITY, term = 0
        cdef double log_mass = kernels.softplus_sum(self.batch.field(row), 1, NULL, 0,
                                                    self.batch.mean(row), n_hidden)
        for number in range(1 << n_hidden if exact else PREDICTIVE_DRAWS):
            if exact:
                for k in range(n_hidden):
                    state[k] = number >> k & 1
                term = dot(state, self.batch.field(row), self.net.width)
            else:
                kernels.threshold(self.batch.mean(row), subkey(0, number), state, n_hidden)
            self.project(self.batch.hidden.dense, Span(row, row + 1))
            total = log_add(total, term + self.outcome.expand(
                self.logits + row * self.stride, self.batch.target(row), self.expansion(row)
            ))
        return total - (log_mass if exact else log(PREDICTIVE_DRAWS))
