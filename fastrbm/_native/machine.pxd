from libc.stdint cimport int64_t, uint64_t

from fastrbm._native.batch cimport Batch, Chain
from fastrbm._native.heads.base cimport Head
from fastrbm._native.kernels cimport subkey
from fastrbm._native.layer cimport Layer
from fastrbm._native.network cimport Network
from fastrbm._native.products cimport Products
from fastrbm._native.team cimport Span, Worker


cdef class Machine:
    cdef Network net
    cdef Batch batch
    cdef Products products
    cdef Layer layer
    cdef Head head

    cdef void activate_hidden(self, const Chain* chain, Worker* worker) noexcept nogil
    cdef void update_hidden(self, const Chain* chain, bint drawn, Worker* worker) noexcept nogil
    cdef void update_visible(self, const Chain* chain, Worker* worker) noexcept nogil
    cdef void step(self, Chain* chain, Worker* worker) noexcept nogil
    cdef void step_from_visible(self, Chain* chain, Worker* worker) noexcept nogil
    cdef void fill_gaps(self, Chain chain, int n_steps, Worker* worker) noexcept nogil
    cdef void set_ladder(self, Span rows, int n_temperatures) noexcept nogil
    cdef double tempered_energy(self, int row) noexcept nogil
    cdef void exchange(self, int hot, int cold) noexcept nogil
    cdef void swap(self, const Chain* chain, int n_temperatures, int64_t* counts,
                   Worker* worker) noexcept nogil


cdef inline Chain free_chain(Span rows, uint64_t key) noexcept nogil:
    return Chain(rows, key, True, False, False, 0, NULL, NULL)


cdef inline void advance(Chain* chain) noexcept nogil:
    """Moves on to new random numbers, by a counter that no row's stream uses."""
    chain.key = subkey(chain.key, <uint64_t>-2)
