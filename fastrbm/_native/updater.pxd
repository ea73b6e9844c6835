from libc.stdint cimport int32_t

from fastrbm._native.batch cimport Batch
from fastrbm._native.kernels cimport Entry, Optimizer, Update
from fastrbm._native.layer cimport Layer
from fastrbm._native.memory cimport Owner
from fastrbm._native.network cimport Network
from fastrbm._native.outcomes.base cimport Outcome
from fastrbm._native.rows cimport Rows
from fastrbm._native.team cimport Span, Worker
from fastrbm._native.terms.base cimport Step


# Data-parallel training splits a step in two, with a sum over machines between.
cpdef enum Mode:
    WHOLE_STEP
    GRADIENT_ONLY
    UPDATE_ONLY


# A run of the parameters after the weights, updated as one task.
cdef struct Piece:
    Py_ssize_t first
    int n_lines
    float rate, decay


cdef class Updater(Owner):
    cdef Batch batch
    cdef Layer layer
    cdef Outcome outcome
    cdef Network net, gradient
    cdef Optimizer optimizer
    cdef float weight_decay, least_log_variance, least_outcome_log_variance
    cdef bint centred, lazy, learns_outcome_variance
    cdef Mode mode
    cdef float* velocity
    cdef float* square
    cdef float* ones
    cdef float* tiles
    cdef float* panels
    cdef float* visible_drifts
    cdef float* hidden_drifts
    cdef Rows* columns
    cdef Entry* entries
    cdef int32_t* counts
    cdef double* totals
    cdef Piece* pieces
    cdef int n_pieces

    cdef Update update_at(self, float* value) noexcept nogil
    cdef void sum_rows(self, const float* matrix, Span rows, int panel, float* out) noexcept nogil
    cdef void sum_hidden(self, const Step* step, int panel) noexcept nogil
    cdef void track_hidden(self, int panel) noexcept nogil
    cdef void sum_visible(self, const Step* step, int block) noexcept nogil
    cdef void sum_losses(self, const Step* step) noexcept nogil
    cdef void update_weights(self, const Optimizer* optimizer, int panel, Span blocks, Worker* worker) noexcept nogil
    cdef void update_piece(self, Piece piece, Optimizer optimizer) noexcept nogil
    cdef void settle(self, int task) noexcept nogil
    cdef void apply(self, const Step* step, float rate, double count, Worker* worker) noexcept nogil
