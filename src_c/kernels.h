/* The kernel table. Kernels use no Python, no threads and no allocation.
 *
 * Float buffers are padded: a kernel may read up to 15 floats past `n`, and
 * leaves them as they were. A `width` is a multiple of 16.
 */
#ifndef FASTRBM_KERNELS_H
#define FASTRBM_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    BLOCK = 64,     /* units per weight panel, and per mark in a row's list */
    FIXED_DEPTH = 256, /* lines of a fixed-point panel */
    SWEEP_ROWS = 16 /* rows that one sequential Gibbs sweep carries at once */
};
enum { CELL_MISSING = 1, CELL_CLIPPED = 2, CELL_INFINITE = 4 };

/* These ask early for cache lines that are in memory, or in another core's cache. */
static inline void fetch_to_read(const void *start, ptrdiff_t n_bytes) {
#ifdef __GNUC__
    for (ptrdiff_t i = 0; i < n_bytes; i += 64) __builtin_prefetch((const char *)start + i, 0);
#endif
}

static inline void fetch_to_write(const void *start, ptrdiff_t n_bytes) {
    for (ptrdiff_t i = 0; i < n_bytes; i += 64)
#if defined(__GNUC__) && defined(__x86_64__)
        __asm__ volatile("prefetchw %0" : : "m"(((const char *)start)[i]));
#else
        fetch_to_read((const char *)start + i, 1);
#endif
}

typedef struct {
    int32_t index;
    float value;
} Entry;

/* out = start + (left operand) x panel. */
typedef struct {
    const float *panel;
    ptrdiff_t panel_stride;
    int width;
    const float *start; /* NULL for zero; a stride of 0 broadcasts a bias */
    ptrdiff_t start_stride;
    float *out;
    ptrdiff_t out_stride;
} Product;

typedef struct {
    float steps[BLOCK];
    uint32_t words[FIXED_DEPTH * BLOCK / 2];
} FixedPanel;

typedef struct {
    int adam;
    float rate, shrink, momentum, square_momentum;
} Optimizer;

/* Rows of parameters with their gradient and optimiser state. */
typedef struct {
    float *value, *velocity, *square;
    const float *gradient;
    int n_rows, width;
    ptrdiff_t stride;
    const int32_t *counts; /* if given, rows whose count is 0 are skipped */
    /* Centring, unless visible_mean is NULL. The two drifts receive the step
     * times the other layer's mean, which the biases must give back. */
    const float *visible_mean, *visible_gradient, *hidden_mean, *hidden_gradient;
    float *visible_drift, *hidden_drift;
} Update;

/* Arrays marked [n] hold n groups of SWEEP_ROWS lanes, one lane per row. */
typedef struct {
    int n_hidden, n_outputs, n_sweeps, burn_in;
    ptrdiff_t stride;       /* of theta, raised and lowered */
    const float *theta;
    const float *raised;    /* exp(theta) */
    const float *lowered;   /* exp(-theta) */
    const float *reach;     /* per unit, max |theta| */
    const float *precision; /* per output */
    float *field;           /* [n_hidden] */
    float *target;          /* [n_outputs] */
    float *strength;        /* [1], the power of p(y|h) */
    uint32_t *keys;         /* [2] */
    float *logits;          /* [n_outputs] */
    float *state, *total;   /* [n_hidden]; total sums p(h_k = 1 | rest) */
    float *scratch;         /* [2 * n_outputs] */
} Sweep;

typedef struct {
    const char *name;
    void (*sparse_product)(const Product *, const Entry *entries, ptrdiff_t entry_stride,
                           const int32_t *begin, const int32_t *end, ptrdiff_t mark_stride,
                           int n_rows, int first_index);
    void (*dense_product)(const Product *, const float *left, ptrdiff_t row_step,
                          ptrdiff_t inner_step, int n_rows, int depth);
    float (*quantise)(const float *panel, ptrdiff_t stride, int depth, int width, FixedPanel *out);
    void (*binary_product)(const Product *, const FixedPanel *, const Entry *entries,
                           ptrdiff_t entry_stride, const int32_t *begin, const int32_t *end,
                           ptrdiff_t mark_stride, int n_rows, int first_index);
    void (*dots)(const float *left, ptrdiff_t left_stride, int n_left, const float *right,
                 ptrdiff_t right_stride, ptrdiff_t right_panel_step, int n_right, int width,
                 const float *bias, float *out, ptrdiff_t out_stride);
    void (*transpose)(const float *in, ptrdiff_t in_stride, int n_rows, int n_columns,
                      float *out, ptrdiff_t out_stride);
    void (*sigmoid)(const float *field, float scale, float *out, int n);
    void (*bernoulli)(const float *field, float scale, uint64_t key, float *mean_out,
                      float *out, int n);
    void (*threshold)(const float *probability, uint64_t key, float *out, int n);
    void (*normal)(uint64_t key, float *out, int n);
    void (*dropout)(const float *in, float rate, uint64_t key, float *out, int n);
    void (*exp)(const float *in, float scale, float *out, int n);
    void (*blend)(const float *x, float x_scale, const float *y, float y_scale, float *out, int n);
    double (*softplus_sum)(const float *field, float scale, const float *extra,
                           float extra_scale, float *mean_out, int n);
    float (*largest_gap)(const float *x, const float *y, int n);
    void (*convert)(char type, const char *in, ptrdiff_t step, const double *offset,
                    const double *scale, float *out, int n);
    void (*warp)(float *cells, const float *gain, const float *shift, int n);
    int (*clip)(float *cells, const float *low, const float *high, int n);
    void (*compress)(const float *row, int n, Entry *entries, int32_t *marks);
    void (*update)(const Optimizer *, const Update *);
    void (*softmax_sweep)(const Sweep *);
    void (*gaussian_sweep)(const Sweep *);
} Kernels;

/* For each 8-bit mask, where its set bits are. fastrbm_kernels fills it. */
extern uint8_t fastrbm_set_bits[256][8];

/* The rank-th fastest table that this CPU runs, or NULL past the last. */
const Kernels *fastrbm_kernels(int rank);

#endif
