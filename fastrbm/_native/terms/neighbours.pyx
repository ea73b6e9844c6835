"""A sparse graph over the training rows, with each row's last hidden mean."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fastrbm._native.team cimport Span, Worker, claim_rows
from fastrbm._native.terms.base cimport Step
from fastrbm._native.terms.graph cimport Graph


cdef class Neighbours(Graph):
    """`graph` is checked CSR. A row of `means` is negative until that row has been seen."""

    cdef const int64_t* indptr
    cdef const int64_t* indices
    cdef const float* edges
    cdef float* means

    def __init__(self, float weight, bint literal, graph, means):
        self.weight, self.literal = weight, literal
        self.indptr = <int64_t*>self.borrow(graph.indptr.astype("q"), "q", len(means) + 1)
        self.indices = <int64_t*>self.borrow(graph.indices.astype("q"), "q", graph.nnz)
        self.edges = <float*>self.borrow(graph.data.astype("f"), "f", graph.nnz)
        self.means = <float*>self.borrow(means, "f", means.size, True)

    cdef void gather(self, Step* step, Worker* worker) noexcept nogil:
        cdef Span rows
        cdef int row, k, n_hidden = self.net.n_hidden
        cdef int64_t edge, number
        cdef const float* other
        cdef float* total
        cdef float weight
        while claim_rows(worker, step.positive, &rows):
            for row in range(rows.first, rows.stop):
                number, total = self.batch.info[row].number, self.sum(row)
                memset(total, 0, n_hidden * sizeof(float))
                self.degrees[row] = 0
                for edge in range(self.indptr[number], self.indptr[number + 1]):
                    other, weight = self.means + self.indices[edge] * n_hidden, self.edges[edge]
                    if other[0] >= 0:
                        self.degrees[row] += weight
                        for k in range(n_hidden):
                            total[k] += weight * other[k]

    cdef void remember(self, Step* step, Worker* worker) noexcept nogil:
        cdef Span rows
        cdef int row
        while claim_rows(worker, step.positive, &rows):
            for row in range(rows.first, rows.stop):
                memcpy(self.means + self.batch.info[row].number * self.net.n_hidden,
                       self.batch.mean(row), self.net.n_hidden * sizeof(float))
