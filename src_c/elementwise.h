/* Activations, draws and sums over one row. */
#include "functions.h"

static void sigmoid(const float *field, float scale, float *out, int n) {
    for (int i = 0; i < n; i += LANES) put(out + i, n - i, vector_sigmoid(load(field + i) * scale));
}

static void threshold(const float *probability, uint64_t key, float *out, int n) {
    for (int i = 0; i < n; i += LANES)
        put(out + i, n - i, flip(uniforms(key, i), load(probability + i)));
}

/* Two short loops overlap better than one long chain of dependent operations. */
static void bernoulli(const float *field, float scale, uint64_t key, float *mean_out, float *out,
                      int n) {
    sigmoid(field, scale, mean_out, n);
    threshold(mean_out, key, out, n);
}

/* Box-Muller. */
static void normal(uint64_t key, float *out, int n) {
    for (int i = 0; i < n; i += LANES)
        put(out + i, n - i, square_root(-2.0f * vector_log(1.0f - uniforms(key, i))));
    key = subkey(key, 0);
    for (int i = 0; i < n; i += LANES)
        put(out + i, n - i, load(out + i) * vector_sin((uniforms(key, i) - 0.5f) * 3.14159265359f));
}

static void dropout(const float *in, float rate, uint64_t key, float *out, int n) {
    const float gain = 1 / (1 - rate);
    for (int i = 0; i < n; i += LANES)
        put(out + i, n - i, keep(WHERE(uniforms(key, i) >= rate), load(in + i) * gain));
}

static void exponential(const float *in, float scale, float *out, int n) {
    for (int i = 0; i < n; i += LANES) put(out + i, n - i, vector_exp(load(in + i) * scale));
}

static void blend(const float *x, float x_scale, const float *y, float y_scale, float *out, int n) {
    for (int i = 0; i < n; i += LANES)
        put(out + i, n - i, load(x + i) * x_scale + load(y + i) * y_scale);
}

/* sum softplus(x) for x = scale field + extra_scale extra, and sig(x) if asked.
 * softplus(x) = max(x, 0) + log(1 + exp(-|x|)); the factors lie in (1, 2], so
 * one logarithm serves a product of many. */
static double softplus_sum(const float *field, float scale, const float *extra, float extra_scale,
                           float *mean_out, int n) {
    double total = 0;
    for (int first = 0; first < n; first += 32 * LANES) {
        const int stop = n - first < 32 * LANES ? n : first + 32 * LANES;
        vec linear = splat(0), product = splat(1);
        for (int i = first; i < stop; i += LANES) {
            vec x = load(field + i) * scale;
            if (extra) x = multiply_add(load(extra + i), splat(extra_scale), x);
            if (n - i < LANES) x = choose(first_lanes(n - i), x, splat(-80));
            vec small = exp_in_range(at_least(splat(-80), -absolute(x)));
            linear += at_least(splat(0), x);
            product = multiply_add(product, small, product);
            if (mean_out)
                put(mean_out + i, n - i, choose(WHERE(x > 0), splat(1), small) / (1.0f + small));
        }
        total += lane_sum(linear + vector_log(product));
    }
    return total;
}

static float largest_gap(const float *x, const float *y, int n) {
    vec gaps = splat(0);
    for (int i = 0; i < n; i += LANES) {
        vec gap = absolute(load(x + i) - load(y + i));
        gaps = at_least(gaps, n - i < LANES ? keep(first_lanes(n - i), gap) : gap);
    }
    float largest = 0;
    for (int i = 0; i < LANES; i++) largest = LANE(gaps, i) > largest ? LANE(gaps, i) : largest;
    return largest;
}
