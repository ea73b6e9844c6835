"""The one Gibbs step, shared by training, sampling, imputation and AIS.

A row's inverse temperature beta sets p(v, h) ~ base(v)^(1 - beta) model(v, h)^beta.
"""

from libc.math cimport log

from fastrbm._native.batch cimport SWAP_DRAWS
from fastrbm._native.kernels cimport dot, kernels, uniform_at
from fastrbm._native.rows cimport list_row, row_of
from fastrbm._native.team cimport claim_rows


cdef inline void trade(float* x, float* y, int n) noexcept nogil:
    cdef int i
    for i in range(n):
        x[i], y[i] = y[i], x[i]


cdef class Machine:
    """`model` has `network`, `units` and `make_head()`."""

    def __init__(self, model, int capacity, int n_threads, bint lists_only=False):
        self.net, self.head = model.network, model.make_head()
        cdef int n_targets = 0
        if self.head.outcome is not None:
            self.head.outcome.bind(self.net)
            n_targets = self.head.outcome.n_targets
        # One target slot serves the graph terms of machines without an outcome.
        self.batch = Batch(self.net, capacity, n_threads, max(n_targets, 1), lists_only,
                           model.encoding.mostly_nonzero)
        self.products = Products(self.batch)
        self.layer = Layer(self.batch, model.units)
        self.head.bind(self.batch)

    cdef void activate_hidden(self, const Chain* chain, Worker* worker) noexcept nogil:
        cdef Span rows
        while claim_rows(worker, chain.rows, &rows):
            self.head.update_hidden(chain, rows, worker)

    cdef void update_hidden(self, const Chain* chain, bint drawn, Worker* worker) noexcept nogil:
        """`drawn` says that the visible units have just been drawn, all of them."""
        self.products.up(chain.rows, chain.bias, drawn and not self.layer.has_variance, worker)
        self.activate_hidden(chain, worker)

    cdef void update_visible(self, const Chain* chain, Worker* worker) noexcept nogil:
        cdef Span rows
        cdef int row
        self.products.down(chain.rows, chain.draw, worker)
        while claim_rows(worker, chain.rows, &rows):
            for row in range(rows.first, rows.stop):
                self.layer.activate(chain, row, self.products.visible_field(row), worker)

    cdef void step(self, Chain* chain, Worker* worker) noexcept nogil:
        """h -> v -> h."""
        advance(chain)
        self.update_visible(chain, worker)
        self.update_hidden(chain, True, worker)

    cdef void step_from_visible(self, Chain* chain, Worker* worker) noexcept nogil:
        """v -> h -> v."""
        advance(chain)
        self.update_hidden(chain, False, worker)
        self.update_visible(chain, worker)
        chain.fresh = False

    cdef void fill_gaps(self, Chain chain, int n_steps, Worker* worker) noexcept nogil:
        """Infers the missing units of loaded rows from their observed ones."""
        cdef int _
        chain.clamp = chain.fresh = True
        for _ in range(n_steps):
            self.step_from_visible(&chain, worker)

    cdef void set_ladder(self, Span rows, int n_temperatures) noexcept nogil:
        """Equal runs of rows, from the base model up to beta = 1.

        The rungs close up toward 1, where the modes separate.
        """
        cdef int row, n_chains = (rows.stop - rows.first) // n_temperatures
        cdef float heat
        for row in range(rows.first, rows.stop):
            heat = 1 - ((row - rows.first) // n_chains + 1.0) / n_temperatures
            self.batch.info[row].beta = 1 - heat * heat

    cdef double tempered_energy(self, int row) noexcept nogil:
        """The part of -E(v, h) that beta multiplies."""
        return (self.layer.log_weight(row, False) - self.layer.log_weight(row, True)
                + dot(self.batch.field(row), row_of(&self.batch.hidden, row), self.net.width)
                + self.batch.info[row].label_energy)

    cdef void exchange(self, int hot, int cold) noexcept nogil:
        cdef int side, row
        trade(row_of(&self.batch.visible, hot), row_of(&self.batch.visible, cold), self.net.n_visible)
        trade(row_of(&self.batch.hidden, hot), row_of(&self.batch.hidden, cold), self.net.n_hidden)
        trade(self.batch.field(hot), self.batch.field(cold), self.net.n_hidden)
        self.batch.info[hot].label, self.batch.info[cold].label = (
            self.batch.info[cold].label, self.batch.info[hot].label
        )
        for side in range(2):
            row = cold if side else hot
            kernels.sigmoid(self.batch.field(row), self.batch.info[row].beta, self.batch.mean(row),
                            self.net.n_hidden)
            list_row(&self.batch.visible, row)
            list_row(&self.batch.hidden, row)

    cdef void swap(self, const Chain* chain, int n_temperatures, int64_t* counts,
                   Worker* worker) noexcept nogil:
        """Offers each pair of neighbouring rungs a swap; counts[chain] gains those taken."""
        cdef int n_chains = (chain.rows.stop - chain.rows.first) // n_temperatures
        cdef int number, _, hot, cold
        cdef double energy, other, log_odds
        cdef Span some
        while n_temperatures > 1 and claim_rows(worker, Span(0, n_chains), &some):
            for number in range(some.first, some.stop):
                # From the hot end, so that a state can reach the cold end in one pass.
                cold = chain.rows.first + number
                energy = self.tempered_energy(cold)
                for _ in range(1, n_temperatures):
                    hot, cold = cold, cold + n_chains
                    other = self.tempered_energy(cold)
                    log_odds = (self.batch.info[cold].beta - self.batch.info[hot].beta) * (energy - other)
                    if log(1 - uniform_at(self.batch.key(chain.key, SWAP_DRAWS, hot), 0)) < log_odds:
                        self.exchange(hot, cold)
                        counts[number] += 1
                    else:
                        energy = other
