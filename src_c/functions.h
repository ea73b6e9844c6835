/* Elementary functions of a vector, good to a few float32 ulps. */
#ifndef FASTRBM_FUNCTIONS_H
#define FASTRBM_FUNCTIONS_H

#include "random.h"
#include "simd.h"

#define LN2 0.69314718056f

/* exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, for x in [-87, 87]. */
INLINE vec exp_in_range(vec x) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23 leaves n in the low bits */
    vec shifted = multiply_add(x, splat(1.44269504089f), splat(rounder));
    vec r = multiply_add(shifted - rounder, splat(-LN2), x);
    vec p = multiply_add(splat(8.290314e-3f), r, splat(4.189793e-2f));
    p = multiply_add(p, r, splat(0.16667636f));
    p = multiply_add(p, r, splat(0.49999149f));
    p = multiply_add(p, r, splat(0.99999970f));
    p = multiply_add(p, r, splat(1));
    return p * as_float((as_bits(shifted) << 23) + 0x3f800000u);
}

INLINE vec vector_exp(vec x) { return exp_in_range(at_most(splat(80), at_least(splat(-80), x))); }

/* log(m 2^n) = n ln(2) + 2 atanh((m - 1) / (m + 1)), for positive x. */
INLINE vec vector_log(vec x) {
    const uint32_t root_half = 0x3f3504f3u;
    uvec bits = as_bits(x) + (0x3f800000u - root_half);
    vec m = as_float((bits & 0x007fffffu) + root_half);
    vec s = (m - 1.0f) / (m + 1.0f), square = s * s;
    vec p = multiply_add(splat(2.0f / 9), square, splat(2.0f / 7));
    p = multiply_add(p, square, splat(2.0f / 5));
    p = multiply_add(p, square, splat(2.0f / 3));
    p = multiply_add(p, square, splat(2));
    return multiply_add(to_float(bits >> 23) - 127.0f, splat(LN2), p * s);
}

INLINE vec vector_sigmoid(vec x) { return 1.0f / (1.0f + vector_exp(-x)); }

/* sin(x) for |x| <= pi / 2. */
INLINE vec vector_sin(vec x) {
    vec square = x * x;
    vec p = multiply_add(splat(-1.0f / 39916800), square, splat(1.0f / 362880));
    p = multiply_add(p, square, splat(-1.0f / 5040));
    p = multiply_add(p, square, splat(1.0f / 120));
    p = multiply_add(p, square, splat(-1.0f / 6));
    return x * multiply_add(p, square, splat(1));
}

/* uniform_at(key, first), uniform_at(key, first + 1), ... */
INLINE vec uniforms(uint64_t key, uint32_t first) {
    uvec x = lane_numbers() + first;
    SCRAMBLE(x, (uint32_t)key, (uint32_t)(key >> 32));
    return to_float(x) * 0x1p-24f;
}

/* A draw of exactly 0 must not switch on a unit of vanishing probability. */
INLINE vec flip(vec uniform, vec probability) {
    return keep(WHERE(uniform + 0x1p-25f <= probability), splat(1));
}

#endif
