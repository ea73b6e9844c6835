/* From the user's cells to unit values, and from those to lists of non-zeros. */
#include "functions.h"

/* Centring in double keeps the digits of columns far from zero. Without an
 * offset the cells are only cast. */
#define CONVERT_WITH(Cell, stride)                                   \
    for (int i = 0; i < n; i++) {                                    \
        Cell cell;                                                   \
        memcpy(&cell, in + i * (ptrdiff_t)(stride), sizeof cell);    \
        out[i] = offset ? (float)(((double)cell - offset[i]) * scale[i]) : (float)cell; \
    }
#define CONVERT(code, Cell)                                          \
    case code:                                                       \
        if (step == sizeof(Cell)) CONVERT_WITH(Cell, sizeof(Cell))   \
        else CONVERT_WITH(Cell, step)                                \
        break;

/* `type` is NumPy's character for the dtype. */
static void convert(char type, const char *in, ptrdiff_t step, const double *offset,
                    const double *scale, float *restrict out, int n) {
    switch (type) {
        CONVERT('f', float)
        CONVERT('d', double)
        CONVERT('?', unsigned char)
        CONVERT('B', unsigned char)
        CONVERT('b', signed char)
        CONVERT('H', unsigned short)
        CONVERT('h', short)
        CONVERT('I', unsigned)
        CONVERT('i', int)
        CONVERT('L', unsigned long)
        CONVERT('l', long)
        CONVERT('Q', unsigned long long)
        CONVERT('q', long long)
    }
}

/* x -> gain asinh(x) + shift for finite x, in the columns whose gain is not 0. */
static void warp(float *cells, const float *gain, const float *shift, int n) {
    for (int i = 0; i < n; i += LANES) {
        vec x = load(cells + i), size = at_most(splat(1e18f), absolute(x));
        vec bent = vector_log(size + square_root(multiply_add(size, size, splat(1))));
        bent = multiply_add(choose(WHERE(x < 0), -bent, bent), load(gain + i), load(shift + i));
        put(cells + i, n - i,
            choose(WHERE(load(gain + i) != 0) & WHERE(absolute(x) < INFINITY), bent, x));
    }
}

/* Clips in place, leaves NaN, and returns the CELL_ flags that apply. */
static int clip(float *cells, const float *low, const float *high, int n) {
    uvec flags = as_bits(splat(0));
    for (int i = 0; i < n; i += LANES) {
        vec x = load(cells + i), clipped = at_most(load(high + i), at_least(load(low + i), x));
        uvec found = (WHERE(x != x) & (uint32_t)CELL_MISSING) |
                     (WHERE(absolute(x - clipped) > 1e-6f) & (uint32_t)CELL_CLIPPED) |
                     (WHERE(absolute(x) == INFINITY) & (uint32_t)CELL_INFINITE);
        flags |= n - i < LANES ? found & first_lanes(n - i) : found;
        put(cells + i, n - i, clipped);
    }
    int all = 0;
    for (int i = 0; i < LANES; i++) all |= LANE(flags, i);
    return all;
}

/* marks[b] is where block b of the row starts in `entries`, which needs room for
 * 8 more than it gets. The row is padded with zeros to a multiple of 8. */
static void compress(const float *row, int n, Entry *entries, int32_t *marks) {
    Entry *end = entries;
    for (int first = 0; first < n; first += BLOCK) {
        const int stop = n - first < BLOCK ? n : first + BLOCK;
        *marks++ = (int32_t)(end - entries);
        for (int i = first; i < stop; i += 8) end = append_nonzeros(row, i, end);
    }
    *marks = (int32_t)(end - entries);
}
