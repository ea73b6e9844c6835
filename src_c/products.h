/* Matrix products. The sparse and the dense one add the same terms in the same
 * order, so a row's result does not depend on which of them its batch takes. */
#ifndef FASTRBM_PRODUCTS_H
#define FASTRBM_PRODUCTS_H

#include "simd.h"

enum {
    NARROW = LANES < 4 ? 4 : 16 / LANES,                 /* vectors that divide any width */
    WIDE = LANES == 16 ? 4 : 8,                          /* accumulators for one row */
    DENSE_ROWS = 6, DENSE_VECTORS = LANES == 16 ? 4 : 2, /* what fills the registers */
    DOT_ROWS = 3, DOT_COLUMNS = 4
};

INLINE vec starting_value(const Product *p, ptrdiff_t row, int column) {
    return p->start ? load(p->start + row * p->start_stride + column) : splat(0);
}

/* A pass reads more than L1 holds, so each row fetches the lists and sums of the next. */
INLINE void fetch_ahead(const Entry *entries, const float *out, const int width) {
    fetch_to_read(entries, 24 * sizeof(Entry));
    fetch_to_write(out, width * sizeof(float));
}

INLINE void sparse_strip(const Product *product, const ptrdiff_t panel_stride, int column,
                         const int n_vectors, const Entry *entries, ptrdiff_t entry_stride,
                         const int32_t *begin, const int32_t *end, ptrdiff_t mark_stride,
                         int n_rows, int first_index) {
    const Product p = *product;
    const size_t step = (size_t)panel_stride * sizeof(float);
    const uintptr_t origin = (uintptr_t)(p.panel + column) - (size_t)first_index * step;
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        const Entry *entry = entries + row * entry_stride + begin[row * mark_stride];
        const Entry *stop = entries + row * entry_stride + end[row * mark_stride];
        if (row + 2 < n_rows)
            fetch_ahead(entries + (row + 2) * entry_stride + begin[(row + 2) * mark_stride],
                        p.out + (row + 1) * p.out_stride + column, n_vectors * LANES);
        vec sum[WIDE];
        UNROLL for (int v = 0; v < n_vectors; v++) sum[v] = starting_value(&p, row, column + v * LANES);
        for (; entry < stop; entry++) {
            const float *line = (const float *)(origin + (uint32_t)entry->index * step);
            const vec value = splat(entry->value);
            UNROLL for (int v = 0; v < n_vectors; v++)
                sum[v] = multiply_add(value, load(line + v * LANES), sum[v]);
        }
        UNROLL for (int v = 0; v < n_vectors; v++)
            store(p.out + row * p.out_stride + column + v * LANES, sum[v]);
    }
}

/* Row r of the left operand is entries[begin[r]:end[r]] of its list; the
 * panel's first line goes with index `first_index`. */
static void sparse_product(const Product *p, const Entry *entries, ptrdiff_t entry_stride,
                           const int32_t *begin, const int32_t *end, ptrdiff_t mark_stride,
                           int n_rows, int first_index) {
    int column = 0;
#define STRIPS(stride, n_vectors)                                                       \
    for (; p->width - column >= (n_vectors) * LANES; column += (n_vectors) * LANES)     \
    sparse_strip(p, stride, column, n_vectors, entries, entry_stride, begin, end, mark_stride, \
                 n_rows, first_index)
    if (p->panel_stride == BLOCK) STRIPS(BLOCK, WIDE);
    STRIPS(p->panel_stride, WIDE);
    if (LANES >= 8) {
        STRIPS(p->panel_stride, 3 * NARROW);
        STRIPS(p->panel_stride, 2 * NARROW);
    }
    STRIPS(p->panel_stride, NARROW);
#undef STRIPS
}

INLINE void dense_tile(const Product *p, ptrdiff_t row, int column, const int n_rows,
                       const int n_vectors, const float *left, ptrdiff_t row_step,
                       ptrdiff_t inner_step, int depth) {
    vec sum[DENSE_ROWS][WIDE];
    UNROLL for (int r = 0; r < n_rows; r++)
        UNROLL for (int v = 0; v < n_vectors; v++)
            sum[r][v] = starting_value(p, row + r, column + v * LANES);
    const float *line = p->panel + column;
    const ptrdiff_t stride = p->panel_stride;
    left += row * row_step;
    for (int i = 0; i < depth; i++, line += stride, left += inner_step) {
        UNROLL for (int r = 0; r < n_rows; r++) {
            const vec value = splat(left[r * row_step]);
            UNROLL for (int v = 0; v < n_vectors; v++)
                sum[r][v] = multiply_add(value, load(line + v * LANES), sum[r][v]);
        }
    }
    UNROLL for (int r = 0; r < n_rows; r++)
        UNROLL for (int v = 0; v < n_vectors; v++)
            store(p->out + (row + r) * p->out_stride + column + v * LANES, sum[r][v]);
}

/* The left operand's cell (r, i) is left[r * row_step + i * inner_step]. */
static void dense_product(const Product *product, const float *left, ptrdiff_t row_step,
                          ptrdiff_t inner_step, int n_rows, int depth) {
    const Product p = *product;
    int row = 0;
#define TILES(rows, vectors)                                                      \
    for (; n_rows - row >= (rows); row += (rows)) {                               \
        int column = 0;                                                           \
        for (; p.width - column >= (vectors) * LANES; column += (vectors) * LANES) \
            dense_tile(&p, row, column, rows, vectors, left, row_step, inner_step, depth); \
        for (; 16 % ((vectors) * LANES) && column < p.width; column += NARROW * LANES) \
            dense_tile(&p, row, column, rows, NARROW, left, row_step, inner_step, depth); \
    }
    TILES(DENSE_ROWS, DENSE_VECTORS)
    TILES(4, DENSE_VECTORS)
    TILES(2, 4)
    TILES(1, WIDE)
#undef TILES
}

INLINE void dot_tile(const float *left, ptrdiff_t left_stride, const int n_left,
                     const float *right, ptrdiff_t right_stride, ptrdiff_t right_panel_step,
                     const int n_right, int width, const float *bias, float *out,
                     ptrdiff_t out_stride) {
    vec sum[DOT_ROWS][2 * DOT_COLUMNS];
    UNROLL for (int r = 0; r < n_left; r++)
        UNROLL for (int c = 0; c < n_right; c++) sum[r][c] = splat(0);
    for (int i = 0; i < width; i += LANES) {
        const float *line = right + (unsigned)i / BLOCK * right_panel_step + (unsigned)i % BLOCK;
        UNROLL for (int c = 0; c < n_right; c++) {
            const vec value = load(line + c * right_stride);
            UNROLL for (int r = 0; r < n_left; r++)
                sum[r][c] = multiply_add(load(left + r * left_stride + i), value, sum[r][c]);
        }
    }
    UNROLL for (int r = 0; r < n_left; r++)
        UNROLL for (int c = 0; c < n_right; c++)
            out[r * out_stride + c] = lane_sum(sum[r][c]) + (bias ? bias[c] : 0);
}

/* out[r, c] = bias[c] + left[r] . right[c]. A row of `right` is stored in
 * pieces of BLOCK floats, `right_panel_step` apart. */
static void dots(const float *left, ptrdiff_t left_stride, int n_left, const float *right,
                 ptrdiff_t right_stride, ptrdiff_t right_panel_step, int n_right, int width,
                 const float *bias, float *out, ptrdiff_t out_stride) {
    int c = 0;
#define TILE(rows, columns)                                                                   \
    for (; n_left - r >= (rows); r += (rows))                                                 \
    dot_tile(left + r * left_stride, left_stride, rows, right + c * right_stride, right_stride, \
             right_panel_step, columns, width, bias ? bias + c : NULL, out + r * out_stride + c, \
             out_stride)
#define COLUMNS(rows, columns)                          \
    for (; n_right - c >= (columns); c += (columns)) {  \
        int r = 0;                                      \
        TILE(rows, columns);                            \
        if (rows > 2) TILE(2, columns);                 \
        TILE(1, columns);                               \
    }
    if (n_left == 1) COLUMNS(1, 2 * DOT_COLUMNS)
    COLUMNS(DOT_ROWS, DOT_COLUMNS)
    COLUMNS(DOT_ROWS, 2)
    COLUMNS(DOT_ROWS, 1)
#undef COLUMNS
#undef TILE
}

/* Both sizes are multiples of 8. */
static void transpose(const float *in, ptrdiff_t in_stride, int n_rows, int n_columns, float *out,
                      ptrdiff_t out_stride) {
    for (ptrdiff_t i = 0; i < n_rows; i += 8)
        for (ptrdiff_t j = 0; j < n_columns; j += 8)
            transpose_8x8(in + i * in_stride + j, in_stride, out + j * out_stride + i, out_stride);
}

#endif
