"""The one training loop. It knows terms and unit types, but no model."""

from libc.stdint cimport int64_t, uint64_t

from fastrbm._native.batch cimport Batch, Chain, RowInfo
from fastrbm._native.kernels cimport subkey
from fastrbm._native.machine cimport Machine, free_chain
from fastrbm._native.source cimport Source
from fastrbm._native.team cimport Job, Span, Worker, claim_rows
from fastrbm._native.terms.base cimport Step, Term
from fastrbm._native.updater cimport UPDATE_ONLY, Mode, Updater

cdef enum:
    FETCH_AHEAD = 3  # rows


# Row numbers, taken `batch_size` at a time, for one part of the objective.
cdef struct Feed:
    const int64_t* numbers
    int64_t n_rows
    int batch_size
    float weight


cdef inline int rows_in_step(const Feed* feed, int64_t number) noexcept nogil:
    return max(0, min(<int64_t>feed.batch_size, feed.n_rows - number * feed.batch_size))


cdef class Trainer(Job):
    """Changes `model.network` in place. See `fastrbm._training.Settings`."""

    cdef Machine machine
    cdef Batch batch
    cdef Updater updater
    cdef Source source
    cdef void** terms
    cdef Feed positive, supervised
    cdef int n_terms, n_negative, n_chains, n_fill_steps, n_steps
    cdef bint has_gaps
    cdef float input_dropout
    cdef const float* rates
    cdef uint64_t seed
    cdef int64_t first_step

    def __init__(self, model, settings, list terms, moments, bint lists_only, int n_threads):
        self.positive.batch_size, self.positive.weight = settings.n_positive, settings.generative_weight
        self.supervised.batch_size, self.supervised.weight = settings.n_supervised, 1
        self.n_chains, self.input_dropout = settings.n_chains, settings.input_dropout
        self.n_negative = self.n_chains * settings.n_temperatures or settings.n_positive
        self.n_fill_steps = settings.n_fill_steps
        self.machine = Machine(model, self.n_negative + settings.n_positive + settings.n_supervised,
                               n_threads, lists_only)
        self.batch = self.machine.batch
        self.batch.coefficients = self.batch.hidden_matrix()
        self.machine.products.prepare_training(max(1, self.n_negative))
        self.updater = Updater(self.machine, settings, moments)
        self.arrays.append(terms)
        self.n_terms = len(terms)
        self.terms = <void**>self.allocate(self.n_terms * sizeof(void*))
        for i, term in enumerate(terms):
            (<Term?>term).bind(self.machine, self.updater.gradient, self.n_negative)
            self.terms[i] = <void*>term

    @property
    def gradient(self):
        return self.updater.gradient.values

    def run(self, Source source, bint has_gaps, positive, supervised, rates, uint64_t seed,
            int64_t first_step, totals, Mode mode, int n_threads):
        """One step per rate. Adds to `totals` the rows' weighted losses, and their weights."""
        cdef Py_ssize_t n_kept = len(self.arrays)
        self.source, self.has_gaps, self.seed, self.first_step = source, has_gaps, seed, first_step
        self.n_steps, self.rates = len(rates), <float*>self.borrow(rates, "f", len(rates))
        self.positive.n_rows, self.supervised.n_rows = len(positive), len(supervised)
        self.positive.numbers = <int64_t*>self.borrow(positive, "q", len(positive))
        self.supervised.numbers = <int64_t*>self.borrow(supervised, "q", len(supervised))
        self.updater.totals = <double*>self.borrow(totals, "d", 2, True)
        self.updater.mode = mode
        self.launch(max(1, min(n_threads, self.batch.n_threads)))
        self.source = None
        del self.arrays[n_kept:]

    cdef void work(self, Worker* worker) noexcept nogil:
        cdef Step step
        cdef int number, i
        for number in range(self.n_steps):
            step.key = subkey(self.seed, self.first_step + number)
            step.positive = Span(self.n_negative, self.n_negative + rows_in_step(&self.positive, number))
            step.supervised = Span(step.positive.stop,
                                   step.positive.stop + rows_in_step(&self.supervised, number))
            step.negative = Span(
                self.n_negative - (self.n_chains or step.positive.stop - step.positive.first),
                self.n_negative,
            )
            step.negative_bias = NULL
            if self.updater.mode != UPDATE_ONLY:
                self.load(&step, number, worker)
                self.machine.products.up(Span(step.positive.first, step.supervised.stop), NULL, False, worker)
                for i in range(self.n_terms):
                    (<Term>self.terms[i]).add(&step, worker)
            self.updater.apply(&step, self.rates[number], self.first_step + number + 1, worker)

    cdef void load(self, const Step* step, int64_t number, Worker* worker) noexcept nogil:
        cdef Span rows, part, data = Span(step.positive.first, step.supervised.stop)
        cdef Chain chain = free_chain(data, subkey(step.key, <uint64_t>-3))
        cdef bint fill = self.has_gaps and self.n_fill_steps > 0
        cdef const Feed* feed
        cdef RowInfo* info = self.batch.info
        cdef int64_t position
        cdef int row
        while claim_rows(worker, data, &rows):
            for row in range(rows.first, rows.stop):
                if row < step.positive.stop:
                    feed, part = &self.positive, step.positive
                else:
                    feed, part = &self.supervised, step.supervised
                position = number * feed.batch_size + row - part.first
                self.source.fetch(feed.numbers[min(position + FETCH_AHEAD, feed.n_rows - 1)])
                self.source.load(feed.numbers[position], self.batch, row, worker)
                info[row].weight *= feed.weight / (part.stop - part.first)
                self.source.finish(self.batch, row,
                                   0 if fill or feed == &self.positive else self.input_dropout, step.key)
        if fill:
            # Prediction fills with means, so its term does too; the likelihood needs draws.
            chain.rows = step.positive
            self.machine.fill_gaps(chain, self.n_fill_steps, worker)
            chain.rows, chain.draw = step.supervised, False
            self.machine.fill_gaps(chain, self.n_fill_steps, worker)
            while claim_rows(worker, step.supervised, &rows):
                for row in range(rows.first, rows.stop):
                    self.source.finish(self.batch, row, self.input_dropout, step.key)
