from libc.stdint cimport int64_t

from fastrbm._native.batch cimport Batch
from fastrbm._native.heads.base cimport Head
from fastrbm._native.machine cimport Machine
from fastrbm._native.source cimport Source
from fastrbm._native.team cimport Job, Span, Worker


cdef class Chunks(Job):
    cdef Machine machine
    cdef Batch batch
    cdef Head head
    cdef Source source
    cdef int64_t n_rows
    cdef int chunk_size, n_copies
    cdef int* thread_flags
    cdef object result
    cdef char* out
    cdef Py_ssize_t out_width
    cdef bint out_is_double

    cdef int prepare(self, model, Source source, int64_t n_rows, int n_threads, int n_copies=*) except -1
    cdef int write_to(self, out) except -1
    cdef bint load(self, int64_t first, Span rows, Worker* worker) noexcept nogil
    cdef void write(self, int64_t number, const float* values, float factor) noexcept nogil
    cdef void process(self, int64_t first, Span rows, Worker* worker) noexcept nogil
