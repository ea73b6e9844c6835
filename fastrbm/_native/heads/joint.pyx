"""ClassRBM's outcome: a one-hot unit in the energy, -theta_y.h - beta_y."""

from libc.math cimport fabsf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastrbm._native.batch cimport HIDDEN_DROPOUT, LABEL_DRAWS, Chain
from fastrbm._native.heads.base cimport Head
from fastrbm._native.kernels cimport BLOCK, kernels, scale, uniform_at
from fastrbm._native.network cimport Network
from fastrbm._native.team cimport Span, Worker, claim

cdef float NEGLIGIBLE = 1e-7  # share of a class that is not worth its pass over the hidden units
cdef float SWITCHED_OFF = -1e4


cdef class Joint(Head):
    cdef float gain  # what hidden dropout multiplies the kept units by

    cdef inline const float* theta(self, int label) noexcept nogil:
        return self.net.theta + label * self.net.stride

    cdef void score_classes(self, int row, const float* field, float beta, float gain) noexcept nogil:
        """logits_c = beta_c + sum softplus(f + theta_c), which gives p(y | v) exactly."""
        cdef int c
        for c in range(self.net.n_outputs):
            self.logits[row * self.stride + c] = beta * self.net.beta[c] + gain * kernels.softplus_sum(
                field, beta, self.theta(c), beta, NULL, self.net.n_hidden
            )

    cdef double normalise(self, int row) noexcept nogil:
        """Leaves the softmax of the logits in `outers`, and returns their logsumexp."""
        cdef float first_class = 0
        cdef const float* logits = self.logits + row * self.stride
        return logits[0] - self.outcome.expand(logits, &first_class, self.expansion(row))

    cdef int draw_label(self, int row, uint64_t key) noexcept nogil:
        cdef float remaining = uniform_at(self.batch.key(key, LABEL_DRAWS, row), 0)
        cdef int c
        self.normalise(row)
        for c in range(self.net.n_outputs - 1):
            remaining -= self.outers[row * self.stride + c]
            if remaining < 0:
                return c
        return self.net.n_outputs - 1

    cdef void mix(self, const float* field, const float* shares, float least, float* out,
                  Worker* worker) noexcept nogil:
        """out = sum_c shares_c sig(f + theta_c)."""
        cdef float* work = self.batch.temporary(worker, 0)
        cdef int c, n_hidden = self.net.n_hidden
        memset(out, 0, n_hidden * sizeof(float))
        for c in range(self.net.n_outputs):
            if fabsf(shares[c]) > least:
                kernels.blend(field, 1, self.theta(c), 1, work, n_hidden)
                kernels.sigmoid(work, 1, work, n_hidden)
                kernels.blend(out, 1, work, shares[c], out, n_hidden)

    cdef void add_label(self, int row, int label, float strength) noexcept nogil:
        cdef float* field = self.batch.field(row)
        kernels.blend(field, 1, self.theta(label), strength, field, self.net.n_hidden)
        self.batch.info[row].label = label

    cdef void predict(self, Span rows, Worker* worker) noexcept nogil:
        cdef int row
        for row in range(rows.first, rows.stop):
            self.score_classes(row, self.batch.field(row), 1, 1)

    cdef void hidden_means(self, Span rows, Worker* worker) noexcept nogil:
        cdef int row
        self.predict(rows, worker)
        for row in range(rows.first, rows.stop):
            self.normalise(row)
            self.mix(self.batch.field(row), self.outers + row * self.stride, NEGLIGIBLE,
                     self.batch.mean(row), worker)

    cdef void update_hidden(self, const Chain* chain, Span rows, Worker* worker) noexcept nogil:
        cdef int row, label, c
        cdef float* logits
        if chain.draw and not chain.fresh:
            self.project(self.batch.hidden.dense, rows)
        for row in range(rows.first, rows.stop if chain.draw else rows.first):
            if chain.strength != 0 and self.labelled(row):
                label = <int>self.batch.target(row)[0]
                self.add_label(row, label, chain.strength)
                # Only the contrast with the other classes is strengthened.
                for c in range(self.net.n_outputs if chain.strength != 1 else 0):
                    self.add_label(row, c, (1 - chain.strength) / self.net.n_outputs)
                self.batch.info[row].label = label
            else:
                logits = self.logits + row * self.stride
                if chain.fresh:
                    self.score_classes(row, self.batch.field(row), self.batch.info[row].beta, 1)
                else:
                    scale(logits, self.batch.info[row].beta, logits, self.net.n_outputs)
                label = self.draw_label(row, chain.key)
                self.add_label(row, label, 1)
            self.batch.info[row].label_energy = self.net.beta[label]
        Head.update_hidden(self, chain, rows, worker)

    cdef void posterior(self, Span rows, uint64_t key, Worker* worker) noexcept nogil:
        cdef int row
        for row in range(rows.first, rows.stop):
            if self.labelled(row):
                self.add_label(row, <int>self.batch.target(row)[0], 1)
            else:
                self.score_classes(row, self.batch.field(row), 1, 1)
                self.add_label(row, self.draw_label(row, key), 1)
        Head.hidden_means(self, rows, worker)

    cdef void add_generative_gradient(self, Span positive, Span negative, Network gradient,
                                      Worker* worker) noexcept nogil:
        cdef int task, row, label
        cdef float* out
        while claim(worker, self.net.n_panels + 1, &task):
            for row in range(negative.first, positive.stop):
                label = self.batch.info[row].label
                if task == 0:
                    gradient.beta[label] += self.batch.info[row].weight
                else:
                    out = gradient.theta + label * self.net.stride + (task - 1) * BLOCK
                    kernels.blend(out, 1, self.batch.coefficient(row) + (task - 1) * BLOCK, 1, out,
                                  self.net.width_of(task - 1))

    cdef void discriminate(self, Span rows, float dropout, uint64_t key, Worker* worker) noexcept nogil:
        """The feature is the field, with the dropped units switched off."""
        cdef int row, k, n_hidden = self.net.n_hidden
        cdef float* feature
        cdef float* kept = self.batch.temporary(worker, 1)
        self.gain = 1 / (1 - dropout)
        for row in range(rows.first, rows.stop):
            feature = self.feature(row)
            memcpy(feature, self.batch.field(row), n_hidden * sizeof(float))
            kernels.sigmoid(feature, 1, self.batch.mean(row), n_hidden)
            if dropout > 0:
                kernels.dropout(self.batch.mean(row), dropout, self.batch.key(key, HIDDEN_DROPOUT, row),
                                kept, n_hidden)
                for k in range(n_hidden):
                    feature[k] = feature[k] if kept[k] > 0 else SWITCHED_OFF
            self.score_classes(row, feature, 1, self.gain)
            self.batch.info[row].loss = -self.outcome.expand(
                self.logits + row * self.stride, self.batch.target(row), self.expansion(row)
            )
            self.weigh(row, NULL)
            self.mix(feature, self.residuals + row * self.stride,
                     NEGLIGIBLE * self.batch.info[row].weight, self.batch.coefficient(row), worker)
            scale(self.batch.coefficient(row), self.gain, self.batch.coefficient(row), n_hidden)

    cdef void add_discriminative_gradient(self, Span rows, Network gradient,
                                          Worker* worker) noexcept nogil:
        """d/dtheta_c = sum over rows of residual_c sig(f + theta_c)."""
        cdef float* work = self.batch.temporary(worker, 0)
        cdef float* out
        cdef float residual
        cdef int c, row, n_hidden = self.net.n_hidden
        while claim(worker, self.net.n_outputs + 1, &c):
            if c == self.net.n_outputs:
                self.add_bias_gradient(rows, gradient)
                continue
            out = gradient.theta + c * self.net.stride
            for row in range(rows.first, rows.stop):
                residual = self.residuals[row * self.stride + c]
                if fabsf(residual) > NEGLIGIBLE * self.batch.info[row].weight:
                    kernels.blend(self.feature(row), 1, self.theta(c), 1, work, n_hidden)
                    kernels.sigmoid(work, 1, work, n_hidden)
                    kernels.blend(out, 1, work, residual * self.gain, out, n_hidden)

    cdef double log_mass(self, int row, float beta, Worker* worker) noexcept nogil:
        self.score_classes(row, self.batch.field(row), beta, 1)
        return self.normalise(row)

    cdef double log_mass_given_hidden(self, int row) noexcept nogil:
        self.project(self.batch.hidden.dense, Span(row, row + 1))
        return self.normalise(row)

    cdef double log_predictive(self, int row, Worker* worker) noexcept nogil:
        self.score_classes(row, self.batch.field(row), 1, 1)
        return self.outcome.expand(self.logits + row * self.stride, self.batch.target(row),
                                   self.expansion(row))

    cdef void absorb_label(self, int row, Worker* worker) noexcept nogil:
        cdef const float* logits = self.logits + row * self.stride
        cdef int c, likeliest = 0
        self.score_classes(row, self.batch.field(row), 1, 1)
        for c in range(self.net.n_outputs):
            if logits[c] > logits[likeliest]:
                likeliest = c
        self.add_label(row, likeliest, 1)
