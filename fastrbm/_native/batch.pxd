from libc.stdint cimport int64_t, uint64_t

from fastrbm._native.kernels cimport subkey
from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network
from fastrbm._native.rows cimport Rows
from fastrbm._native.team cimport Span, Worker

cdef enum:
    N_TEMPORARIES = 10
    LISTS_ABOVE = 32  # narrower products cost less than listing non-zeros

# Each use of random numbers within a step has a stream of its own.
cdef enum Stream:
    HIDDEN_DRAWS
    VISIBLE_DRAWS
    LABEL_DRAWS
    SWEEP_DRAWS
    SWAP_DRAWS
    RESTART_DRAWS
    INPUT_DROPOUT
    HIDDEN_DROPOUT
    N_STREAMS


cdef struct RowInfo:
    uint64_t identity  # of its random numbers
    int64_t number     # in the data
    float weight, beta, loss
    float label_energy  # what the outcome adds to -E, for tempering
    int label
    bint has_gaps


# Rows that a Gibbs step advances, and how.
cdef struct Chain:
    Span rows
    uint64_t key
    bint draw         # else pass means
    bint clamp        # keep the observed cells
    bint fresh        # there is no hidden state yet
    float strength    # the power of p(y|h); 0 leaves the outcome free
    const float* bias  # per-row hidden biases, or NULL
    float* mean_sum   # if given, gathers the visible means of each row


cdef class Batch(Owner):
    cdef Network net
    cdef int capacity, n_threads, n_targets
    cdef Rows visible, hidden
    cdef RowInfo* info
    cdef float* observed
    cdef float* visible_fields
    cdef float* fields
    cdef float* means
    cdef float* coefficients
    cdef float* targets
    cdef float* scratch
    cdef Py_ssize_t scratch_stride

    cdef int lay_out(self, Rows* matrix, int n_rows, int n_columns, bint has_lists) except -1
    cdef float* hidden_matrix(self) except NULL

    cdef inline float* field(self, int row) noexcept nogil:
        return self.fields + row * self.hidden.stride

    cdef inline float* mean(self, int row) noexcept nogil:
        return self.means + row * self.hidden.stride

    cdef inline float* coefficient(self, int row) noexcept nogil:
        return self.coefficients + row * self.hidden.stride

    cdef inline float* target(self, Py_ssize_t row) noexcept nogil:
        return self.targets + row * self.n_targets

    cdef inline float* temporary(self, Worker* worker, int number) noexcept nogil:
        """One of a thread's hidden-sized vectors, whose padding stays zero."""
        return self.scratch + worker.index * self.scratch_stride + number * self.hidden.stride

    cdef inline float* visible_temporary(self, Worker* worker, int number) noexcept nogil:
        """One of a thread's three visible-sized vectors."""
        return self.temporary(worker, N_TEMPORARIES) + number * self.visible.stride

    cdef inline uint64_t key(self, uint64_t key, Stream stream, int row) noexcept nogil:
        return subkey(key, self.info[row].identity * N_STREAMS + stream)
