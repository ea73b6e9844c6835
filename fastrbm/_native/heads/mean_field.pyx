"""Mean-field posteriors that converge however large theta is.

The first-order optimum is mu = sig(f + theta^T r(z)), where r is the outcome's
residual and the logits z minimise the dual

    D(z) = sum softplus(f + theta^T r) + r.(beta - z) + log p(y | z).

That is a problem in one number per output, solved by damped Newton steps. The
second order adds a correction to f, and repeats the solve until it settles.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastrbm._native.kernels cimport BLOCK, Entry, Product, dot, kernels
from fastrbm._native.outcomes.base cimport Expansion

cdef enum:
    MOST_STEPS = 1000
    MOST_ACTIVE = 128
    GRAM_ROWS = 3  # that share one pass through theta

cdef enum:  # the batch's temporaries
    TILTED
    PROPOSED
    CORRECTED
    CORRECTION
    LAST_CORRECTION
    WANTED
    LAST_WANTED
    WORK  # the first of GRAM_ROWS

# An output whose feedback on itself cannot exceed this needs no Newton step.
cdef float WEAK_FEEDBACK = 0.3
cdef double ROUNDING = 1e-6


cdef void solve(double* system, int n) noexcept nogil:
    """Gaussian elimination of n rows [matrix | right side]; the answer replaces the last column."""
    cdef int i, j, k, pivot, stride = n + 1
    cdef double factor
    for i in range(n):
        pivot = i
        for j in range(i + 1, n):
            if fabs(system[j * stride + i]) > fabs(system[pivot * stride + i]):
                pivot = j
        factor = 1 / system[pivot * stride + i]
        for k in range(i, stride):
            system[pivot * stride + k], system[i * stride + k] = (
                system[i * stride + k], system[pivot * stride + k]
            )
            system[i * stride + k] *= factor
        for j in range(n):
            factor = system[j * stride + i]
            if j != i:
                for k in range(i, stride):
                    system[j * stride + k] -= factor * system[i * stride + k]


cdef class MeanField(Owner):
    """Leaves a row's mean, logits and expansion in the head. `tolerance` is on the field."""

    def __init__(self, Head head, float tolerance, bint second_order):
        cdef Py_ssize_t n_threads = head.batch.n_threads, n_outputs = head.net.n_outputs
        self.head, self.tolerance = head, tolerance
        self.most_active = min(n_outputs, <int>MOST_ACTIVE)
        self.gains = self.floats(n_outputs)
        self.vectors = self.floats(n_threads * N_VECTORS * head.stride)
        self.grams = self.floats(n_threads * self.most_active * head.stride)
        self.systems = <double*>self.allocate(n_threads * (self.most_active + 4) ** 2 * sizeof(double))
        self.lists = self.allocate(n_threads * head.stride * sizeof(Entry))
        if second_order:
            self.squares = self.floats(n_outputs * head.net.stride)
            self.variances, self.mixtures = head.batch.hidden_matrix(), head.batch.hidden_matrix()

    cdef void refresh(self, int output) noexcept nogil:
        cdef const float* theta = self.head.net.theta + output * self.head.net.stride
        cdef int k
        self.gains[output] = dot(theta, theta, self.head.net.width) / 4
        if self.squares != NULL:
            for k in range(self.head.net.n_hidden):
                self.squares[output * self.head.net.stride + k] = theta[k] * theta[k]

    cdef void combine(self, const float* weights, const float* matrix, const float* start,
                      float* out, Worker* worker) noexcept nogil:
        """out = start + weights^T matrix, without the outputs too weak to matter."""
        cdef Entry* entries = <Entry*>self.lists + worker.index * self.head.stride
        cdef int32_t c, first = 0, count = 0
        cdef float faint = 1e-3 * self.tolerance
        for c in range(self.head.net.n_outputs):
            entries[count] = Entry(c, weights[c])
            count += fabs(weights[c]) * (1 + self.gains[c]) > faint
        cdef Product product = Product(matrix, self.head.net.stride, self.head.net.width, start, 0, out, 0)
        kernels.sparse_product(&product, entries, 0, &first, &count, 0, 1, 0)

    cdef void project(self, const float* hidden, const float* matrix, const float* bias,
                      float* out) noexcept nogil:
        kernels.dots(hidden, 0, 1, matrix, self.head.net.stride, BLOCK, self.head.net.n_outputs,
                     self.head.net.width, bias, out, 0)

    cdef double respond(self, int row, const float* field, float* out, Worker* worker) noexcept nogil:
        """out = field + theta^T r(z). Returns D(z) less its softplus sum."""
        cdef const float* logits = self.head.logits + row * self.head.stride
        cdef Expansion at = self.head.expansion(row)
        cdef double dual = self.head.outcome.expand(logits, self.head.batch.target(row), at)
        cdef int c
        for c in range(self.head.net.n_outputs):
            dual += at.residual[c] * (<double>self.head.net.beta[c] - logits[c])
        self.combine(at.residual, self.head.net.theta, field, out, worker)
        return dual

    cdef void newton_step(self, int row, Worker* worker) noexcept nogil:
        """Solves (I + A B'') step = theta mu + beta - z, with A = theta diag(mu (1 - mu)) theta^T."""
        cdef int n_outputs = self.head.net.n_outputs, n = 0, c, i, j, k
        cdef Py_ssize_t stride = self.head.stride
        cdef const float* mean = self.head.batch.mean(row)
        cdef const float* theta
        cdef float* work
        cdef float* implied = self.vector(worker, IMPLIED)
        cdef float* step = self.vector(worker, STEP)
        cdef float* gram = self.grams + worker.index * self.most_active * stride
        cdef double* system = self.systems + worker.index * (self.most_active + 4) ** 2
        cdef Expansion at = self.head.expansion(row)
        cdef int active[MOST_ACTIVE]
        cdef double shared = 0, pull

        self.project(mean, self.head.net.theta, self.head.net.beta, implied)
        for c in range(n_outputs):
            step[c] = implied[c] = implied[c] - self.head.logits[row * stride + c]
            if n < self.most_active and at.diagonal[c] * self.gains[c] > WEAK_FEEDBACK:
                active[n] = c
                n += 1
        # One likely class has no rival, and so no curvature.
        pull = 0
        for i in range(n):
            c = active[i]
            pull += (at.diagonal[c] - at.outer[c] * at.outer[c]) * self.gains[c]
        if pull < WEAK_FEEDBACK:
            return

        for i in range(n):
            theta, j = self.head.net.theta + active[i] * self.head.net.stride, i % GRAM_ROWS
            work = self.head.batch.temporary(worker, WORK + j)
            for k in range(self.head.net.n_hidden):
                work[k] = theta[k] * mean[k] * (<float>1 - mean[k])
            if j == GRAM_ROWS - 1 or i == n - 1:
                kernels.dots(self.head.batch.temporary(worker, WORK), self.head.batch.hidden.stride, j + 1,
                             self.head.net.theta, self.head.net.stride, BLOCK, n_outputs,
                             self.head.net.width, NULL, gram + (i - j) * stride, stride)
        for i in range(n):
            pull = 0
            for j in range(n):
                pull += <double>gram[j * stride + active[i]] * at.outer[active[j]]
            for j in range(n):
                c = active[j]
                system[i * (n + 1) + j] = (
                    (i == j) + <double>gram[j * stride + active[i]] * at.diagonal[c] - pull * at.outer[c]
                )
            system[i * (n + 1) + n] = implied[active[i]]
        solve(system, n)
        for i in range(n):
            shared += at.outer[active[i]] * system[i * (n + 1) + n]
        for i in range(n):
            pull = at.diagonal[active[i]] * system[i * (n + 1) + n] - at.outer[active[i]] * shared
            for c in range(n_outputs):
                step[c] -= gram[i * stride + c] * pull
        for i in range(n):
            step[active[i]] = system[i * (n + 1) + n]

    cdef double first_order(self, int row, const float* field, Worker* worker) noexcept nogil:
        """Starts from the row's logits, and returns the bound."""
        cdef int c, _, n_outputs = self.head.net.n_outputs, n_hidden = self.head.net.n_hidden
        cdef float* logits = self.head.logits + row * self.head.stride
        cdef float* mean = self.head.batch.mean(row)
        cdef float* tilted = self.head.batch.temporary(worker, TILTED)
        cdef float* proposed = self.head.batch.temporary(worker, PROPOSED)
        cdef float* previous = self.vector(worker, PREVIOUS)
        cdef const float* step = self.vector(worker, STEP)
        cdef double best = INFINITY, dual, mass
        cdef float length = 0
        for _ in range(MOST_STEPS):
            dual = self.respond(row, field, proposed, worker)
            if length == 1 and kernels.largest_gap(proposed, tilted, n_hidden) < self.tolerance:
                break
            mass = kernels.softplus_sum(proposed, 1, NULL, 0, mean, n_hidden)
            if length < 1e-9 or dual + mass <= best + ROUNDING * (1 + mass):
                if length > 0 and kernels.largest_gap(logits, previous, n_outputs) == 0:
                    break  # float32 can go no nearer
                best, length = dual + mass, 1
                tilted, proposed = proposed, tilted
                memcpy(previous, logits, n_outputs * sizeof(float))
                self.newton_step(row, worker)
            else:
                length /= 2
            for c in range(n_outputs):
                logits[c] = previous[c] + length * step[c]
        return best

    cdef double curvature(self, int row, float* correction, Worker* worker) noexcept nogil:
        """Returns T = 1/2 sum_k s_k (q_k - m_k^2), and writes -dT/dmu."""
        cdef Expansion at = self.head.expansion(row)
        cdef const float* mean = self.head.batch.mean(row)
        cdef float* variance = self.variances + row * self.head.batch.hidden.stride
        cdef float* mixture = self.mixtures + row * self.head.batch.hidden.stride
        cdef float* work = self.head.batch.temporary(worker, WORK)
        cdef float* slope = self.vector(worker, SLOPE)
        cdef int k, n_hidden = self.head.net.n_hidden
        self.combine(at.outer, self.head.net.theta, NULL, mixture, worker)  # m
        self.combine(at.diagonal, self.squares, NULL, work, worker)  # q
        for k in range(n_hidden):
            work[k] -= mixture[k] * mixture[k]
            variance[k] = mean[k] * (<float>1 - mean[k])
        for k in range(n_hidden):
            correction[k] = (mean[k] - <float>0.5) * work[k]
            mixture[k] *= variance[k]
        self.project(variance, self.squares, NULL, self.vector(worker, SPREAD))
        self.project(mixture, self.head.net.theta, NULL, self.vector(worker, MIXED))
        self.head.outcome.curvature_slope(at, self.vector(worker, SPREAD), self.vector(worker, MIXED), slope)
        for k in range(self.head.net.n_outputs):
            slope[k] = -slope[k]
        self.combine(slope, self.head.net.theta, correction, correction, worker)
        return dot(variance, work, self.head.net.width) / 2

    cdef void second_order(self, int row, Worker* worker) noexcept nogil:
        """Moving the correction toward the one that mu asks for raises the bound.

        Leaves -dT/dz in SLOPE, and sum_k s_k theta_k^2 in SPREAD.
        """
        cdef int _, n_hidden = self.head.net.n_hidden, width = self.head.net.width
        cdef float* corrected = self.head.batch.temporary(worker, CORRECTED)
        cdef float* correction = self.head.batch.temporary(worker, CORRECTION)
        cdef float* last_correction = self.head.batch.temporary(worker, LAST_CORRECTION)
        cdef float* wanted = self.head.batch.temporary(worker, WANTED)
        cdef float* last_wanted = self.head.batch.temporary(worker, LAST_WANTED)
        cdef double best = -INFINITY, bound, size
        cdef float length = 1, gap, last_gap = INFINITY
        memset(correction, 0, width * sizeof(float))
        for _ in range(MOST_STEPS):
            kernels.blend(self.head.batch.field(row), 1, correction, 1, corrected, n_hidden)
            size = self.first_order(row, corrected, worker)
            bound = (size - dot(correction, self.head.batch.mean(row), width)
                     - self.curvature(row, wanted, worker))
            gap = kernels.largest_gap(wanted, correction, n_hidden)
            if gap * length < self.tolerance:
                return
            if bound >= best - 10 * ROUNDING * (1 + fabs(size)):
                # Where the bound is too flat to tell, a gap that will not close is a cycle.
                if gap >= last_gap and bound <= best:
                    length /= 2
                elif bound > best + 10 * ROUNDING * (1 + fabs(size)):
                    length = min(1, 2 * length)
                best, last_gap = bound, gap
                correction, last_correction = last_correction, correction
                wanted, last_wanted = last_wanted, wanted
            else:
                length /= 2
            kernels.blend(last_correction, 1 - length, last_wanted, length, correction, n_hidden)
