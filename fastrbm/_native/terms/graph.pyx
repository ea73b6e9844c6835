"""The smoothness penalty, weight * sum_j phi_ij |h_i - h_j|^2, on any graph phi."""

from fastrbm._native.machine cimport Machine
from fastrbm._native.network cimport Network
from fastrbm._native.team cimport claim_rows


cdef class Graph(Term):
    """The `literal` rule is the SLRBM paper's, which shifts the hidden fields, and
    goes before the generative term. The other descends the penalty, and goes after."""

    cdef int bind(self, Machine machine, Network gradient, int n_negative) except -1:
        Term.bind(self, machine, gradient, n_negative)
        self.sums, self.biases = self.batch.hidden_matrix(), self.batch.hidden_matrix()
        self.degrees = self.floats(self.batch.capacity)
        return 0

    cdef void gather(self, Step* step, Worker* worker) noexcept nogil:
        """For each positive row, degree = sum_j phi_ij and sum = sum_j phi_ij h_j."""

    cdef void remember(self, Step* step, Worker* worker) noexcept nogil:
        """Keeps whatever later steps need of these rows' hidden means."""

    cdef void add(self, Step* step, Worker* worker) noexcept nogil:
        cdef Span rows
        cdef int row, k, n_hidden = self.net.n_hidden
        cdef float shift, weight, degree
        cdef const float* total
        cdef const float* mean
        cdef float* coefficient
        cdef float* bias
        while self.literal and claim_rows(worker, step.positive, &rows):
            self.machine.head.hidden_means(rows, worker)
        self.gather(step, worker)
        self.remember(step, worker)
        while claim_rows(worker, step.positive, &rows):
            for row in range(rows.first, rows.stop):
                total = self.sum(row)
                if self.literal:
                    # p(h_i = 1) = sig(f - weight delta), delta = sum_j phi_ij (1 - 2 h_j)
                    bias = self.biases + row * self.batch.hidden.stride
                    for k in range(n_hidden):
                        shift = self.weight * (2 * total[k] - self.degrees[row])
                        self.batch.field(row)[k] += shift
                        bias[k] = self.net.hidden_bias[k] + shift
                else:
                    mean, coefficient = self.batch.mean(row), self.batch.coefficient(row)
                    weight, degree = 2 * self.weight * self.batch.info[row].weight, self.degrees[row]
                    for k in range(n_hidden):
                        coefficient[k] += weight * (total[k] - degree * mean[k]) * mean[k] * (<float>1 - mean[k])
        if self.literal:
            step.negative_bias = self.biases + step.positive.first * self.batch.hidden.stride
