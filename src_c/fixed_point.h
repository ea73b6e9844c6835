/* Products of 0/1 rows with 16-bit weights, for the sampler: half the loads of float32.
 *
 * A 32-bit word holds two columns. Each column's step is set so that no sum over
 * the panel's lines can overflow its half.
 */
#include "products.h"

enum { WORDS = BLOCK / 2, PAIRS = WORDS / LANES };

/* Returns the largest step. `depth` is even; columns past `width` become zero. */
static float quantise(const float *panel, ptrdiff_t stride, int depth, int width, FixedPanel *out) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23 leaves the integer in the low bits */
    float largest = 0;
    for (int first = 0; first < BLOCK; first += 2 * LANES) {
        vec gain[2] = {splat(0), splat(0)};
        /* An unused half reads the first columns, and its gain of zero blanks them. */
        const float *halves[2] = {panel + (first < width ? first : 0),
                                  panel + (first + LANES < width ? first + LANES : 0)};
        vec sums[2][2] = {{splat(1e-20f), splat(0)}, {splat(1e-20f), splat(0)}};
        for (ptrdiff_t i = 0; i < depth; i += 2)
            UNROLL for (int j = 0; j < 4; j++)
                sums[j / 2][j % 2] += absolute(load(halves[j / 2] + (i + j % 2) * stride));
        for (int half = 0; half < 2; half++) {
            vec step = splat(0);
            if (first + half * LANES < width) {
                step = (sums[half][0] + sums[half][1]) / (32700.0f - FIXED_DEPTH / 2);
                gain[half] = 1.0f / step;
            }
            store(out->steps + first + half * LANES, step);
            for (int i = 0; i < LANES; i++) largest = LANE(step, i) <= largest ? largest : LANE(step, i);
        }
        for (ptrdiff_t i = 0; i < depth; i++) {
            uvec low = as_bits(multiply_add(load(halves[0] + i * stride), gain[0], splat(rounder)));
            uvec high = as_bits(multiply_add(load(halves[1] + i * stride), gain[1], splat(rounder)));
            uvec words = low - as_bits(splat(rounder)) + (high << 16);
            memcpy(out->words + i * WORDS + first / 2, &words, sizeof words);
        }
    }
    return largest;
}

/* As sparse_product, with `fixed` for the panel, every value 1, and a whole block of output. */
static void binary_product(const Product *product, const FixedPanel *fixed, const Entry *entries,
                           ptrdiff_t entry_stride, const int32_t *begin, const int32_t *end,
                           ptrdiff_t mark_stride, int n_rows, int first_index) {
    const Product p = *product;
    const uintptr_t origin = (uintptr_t)fixed->words - (size_t)first_index * WORDS * 4;
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        const Entry *entry = entries + row * entry_stride + begin[row * mark_stride];
        const Entry *stop = entries + row * entry_stride + end[row * mark_stride];
        if (row + 2 < n_rows)
            fetch_ahead(entries + (row + 2) * entry_stride + begin[(row + 2) * mark_stride],
                        p.out + (row + 1) * p.out_stride, BLOCK);
        uvec sum[PAIRS]; /* the offset keeps the low half from borrowing */
        UNROLL for (int v = 0; v < PAIRS; v++) sum[v] = as_bits(splat(0)) + 0x8000u;
        for (; entry < stop; entry++) {
            const uint32_t *line = (const uint32_t *)(origin + (size_t)(uint32_t)entry->index * WORDS * 4);
            UNROLL for (int v = 0; v < PAIRS; v++) sum[v] += load_bits(line + v * LANES);
        }
        UNROLL for (int v = 0; v < 2 * PAIRS; v++) {
            const vec count = v % 2 ? to_float(sum[v / 2] & 0xffff0000u) * 0x1p-16f
                                    : to_float((sum[v / 2] & 0xffffu) - 0x8000u);
            store(p.out + row * p.out_stride + v * LANES,
                  multiply_add(count, load(fixed->steps + v * LANES), starting_value(&p, row, v * LANES)));
        }
    }
}
