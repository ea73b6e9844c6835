/* Sequential Gibbs over hidden units given an outcome, with rows in the lanes.
 * p(h_k = 1 | rest) = sig(field_k + strength log(p(y | h_k = 1) / p(y | h_k = 0))) */
#include "functions.h"

#define AT(array, i) ((array) + (ptrdiff_t)(i) * SWEEP_ROWS + lane)

/* Draws unit k, and returns its change: -1, 0 or 1. */
INLINE vec draw_unit(const Sweep *s, int lane, int sweep, int k, vec probability) {
    uvec x = as_bits(splat(0)) + ((uint32_t)sweep * (uint32_t)s->n_hidden + (uint32_t)k);
    SCRAMBLE(x, load_bits(AT(s->keys, 0)), load_bits(AT(s->keys, 1)));
    const vec before = load(AT(s->state, k)), after = flip(to_float(x) * 0x1p-24f, probability);
    store(AT(s->state, k), after);
    if (sweep >= s->burn_in) store(AT(s->total, k), load(AT(s->total, k)) + probability);
    return after - before;
}

/* Fills `out` with exp(z - max z) for z = logits + change theta_k. */
INLINE vec exact_terms(const Sweep *s, int lane, int k, vec change, float *out, vec *top_out) {
    vec top = splat(-INFINITY), total = splat(0);
    for (int c = 0; c < s->n_outputs; c++) {
        vec z = multiply_add(change, splat(s->theta[c * s->stride + k]), load(AT(s->logits, c)));
        store(AT(out, c), z);
        top = at_least(top, z);
    }
    for (int c = 0; c < s->n_outputs; c++) {
        store(AT(out, c), vector_exp(load(AT(out, c)) - top));
        total += load(AT(out, c));
    }
    *top_out = top;
    return total;
}

/* The field already holds strength * theta[y]. exp(logits) is kept up to date by
 * multiplication, and recomputed before it can have moved by more than e^REACH. */
static void softmax_sweep(const Sweep *sweep_in) {
    const float REACH = 25;
    const Sweep copy = *sweep_in, *s = &copy;
    float *terms = s->scratch, *flipped = s->scratch + (ptrdiff_t)s->n_outputs * SWEEP_ROWS;
    int tempered = 0;
    for (int row = 0; row < SWEEP_ROWS; row++) tempered |= s->strength[row] != 1;
    float travelled = INFINITY;
    vec totals[SWEEP_ROWS / LANES] = {0};
    for (int sweep = 0; sweep < s->n_sweeps; sweep++) {
        for (int k = 0; k < s->n_hidden; k++) {
            travelled += s->reach[k];
            const int exact = !(travelled < REACH);
            if (exact) travelled = 0;
            for (int lane = 0; lane < SWEEP_ROWS; lane += LANES) {
                const vec state = load(AT(s->state, k)), field = load(AT(s->field, k));
                const vec toward = 1.0f - 2.0f * state;
                const uvec on = WHERE(state > 0);
                vec total = totals[lane / LANES], other = splat(0), shift = splat(0), probability;
                if (exact) {
                    vec top, other_top;
                    total = exact_terms(s, lane, k, splat(0), terms, &top);
                    other = exact_terms(s, lane, k, toward, flipped, &other_top);
                    shift = other_top - top;
                } else {
                    for (int c = 0; c < s->n_outputs; c++) {
                        const ptrdiff_t at = c * s->stride + k;
                        vec term = load(AT(terms, c)) * choose(on, splat(s->lowered[at]), splat(s->raised[at]));
                        store(AT(flipped, c), term);
                        other += term;
                    }
                }
                if (exact || tempered) {
                    vec cost = toward * (shift + vector_log(other / total));
                    probability = vector_sigmoid(field - load(AT(s->strength, 0)) * cost);
                } else {
                    vec ratio = choose(on, total, other) / choose(on, other, total);
                    probability = 1.0f / multiply_add(vector_exp(-field), ratio, splat(1));
                }
                const vec change = draw_unit(s, lane, sweep, k, probability);
                const uvec moved = WHERE(change != 0);
                totals[lane / LANES] = choose(moved, other, total);
                for (int c = 0; c < s->n_outputs; c++) {
                    store(AT(terms, c), choose(moved, load(AT(flipped, c)), load(AT(terms, c))));
                    store(AT(s->logits, c),
                          multiply_add(change, splat(s->theta[c * s->stride + k]), load(AT(s->logits, c))));
                }
            }
        }
    }
}

/* log ratio = sum_c precision_c theta_kc (y_c - z_c + (h_k - 1/2) theta_kc) */
static void gaussian_sweep(const Sweep *sweep_in) {
    const Sweep copy = *sweep_in, *s = &copy;
    for (int sweep = 0; sweep < s->n_sweeps; sweep++) {
        for (int k = 0; k < s->n_hidden; k++) {
            for (int lane = 0; lane < SWEEP_ROWS; lane += LANES) {
                const vec centred = load(AT(s->state, k)) - 0.5f;
                vec pull = splat(0);
                for (int c = 0; c < s->n_outputs; c++) {
                    const float theta = s->theta[c * s->stride + k];
                    vec error = multiply_add(centred, splat(theta), load(AT(s->target, c))) - load(AT(s->logits, c));
                    pull = multiply_add(error, splat(theta * s->precision[c]), pull);
                }
                vec field = multiply_add(load(AT(s->strength, 0)), pull, load(AT(s->field, k)));
                const vec change = draw_unit(s, lane, sweep, k, vector_sigmoid(field));
                for (int c = 0; c < s->n_outputs; c++)
                    store(AT(s->logits, c),
                          multiply_add(change, splat(s->theta[c * s->stride + k]), load(AT(s->logits, c))));
            }
        }
    }
}
