/* Vector types and primitives: the only file that knows instruction sets. */
#ifndef FASTRBM_SIMD_H
#define FASTRBM_SIMD_H

#include <math.h>
#include <string.h>

#include "kernels.h"

/* FASTRBM_LANES emulates any width, so that any machine can test them all. */
#if defined(FASTRBM_LANES)
#define LANES FASTRBM_LANES
#elif !defined(__GNUC__)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 16
#define X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#define LANES 8
#define X86(operation) _mm256_##operation
#elif defined(__SSE2__)
#define LANES 4
#define X86(operation) _mm_##operation
#elif defined(__aarch64__)
#define LANES 4
#define NEON
#include <arm_neon.h>
#else
#define LANES 4
#endif
#ifdef X86
#include <immintrin.h>
#endif

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#else
#define INLINE static __forceinline
#define UNROLL
#endif

#if LANES > 1
typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
#define LANE(v, i) (v)[i]
#define WHERE(comparison) ((uvec)(comparison))
INLINE vec to_float(uvec x) { return __builtin_convertvector((ivec)x, vec); }
INLINE vec splat(float x) { return x - (vec){0}; }
#else
typedef float vec;
typedef uint32_t uvec;
#define LANE(v, i) (v)
#define WHERE(comparison) (0u - (uvec)(comparison))
INLINE vec to_float(uvec x) { return (float)(int32_t)x; }
INLINE vec splat(float x) { return x; }
#endif

#define REINTERPRET(name, To, From) \
    INLINE To name(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
REINTERPRET(as_bits, uvec, vec)
REINTERPRET(as_float, vec, uvec)

INLINE vec load(const float *p) { vec v; memcpy(&v, p, sizeof v); return v; }
INLINE uvec load_bits(const uint32_t *p) { uvec v; memcpy(&v, p, sizeof v); return v; }
INLINE void store(float *p, vec v) { memcpy(p, &v, sizeof v); }
INLINE vec keep(uvec mask, vec x) { return as_float(mask & as_bits(x)); }
INLINE vec absolute(vec x) { return as_float(as_bits(x) & 0x7fffffffu); }

INLINE vec choose(uvec mask, vec yes, vec no) {
#if defined(X86) && LANES == 8
    return _mm256_blendv_ps(no, yes, as_float(mask));
#else
    return as_float((mask & as_bits(yes)) | (~mask & as_bits(no)));
#endif
}

INLINE uvec lane_numbers(void) {
    static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_bits(numbers);
}

INLINE uvec first_lanes(int n) { return WHERE(to_float(lane_numbers()) < (float)n); }

/* Store only the first `remaining` lanes. */
INLINE void put(float *p, int remaining, vec v) {
    store(p, remaining >= LANES ? v : choose(first_lanes(remaining), v, load(p)));
}

/* Explicit, so that dense and sparse products round alike. */
INLINE vec multiply_add(vec a, vec b, vec c) {
#if defined(X86) && LANES > 4
    return X86(fmadd_ps)(a, b, c);
#elif defined(NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* Both return `x` when it is NaN. */
#ifdef X86
INLINE vec at_least(vec bound, vec x) { return X86(max_ps)(bound, x); }
INLINE vec at_most(vec bound, vec x) { return X86(min_ps)(bound, x); }
#else
INLINE vec at_least(vec bound, vec x) { return choose(WHERE(bound > x), bound, x); }
INLINE vec at_most(vec bound, vec x) { return choose(WHERE(bound < x), bound, x); }
#endif

INLINE vec square_root(vec x) {
#ifdef X86
    return X86(sqrt_ps)(x);
#else
    for (int i = 0; i < LANES; i++) LANE(x, i) = sqrtf(LANE(x, i));
    return x;
#endif
}

/* 1 / sqrt(x) to at least 11 bits. */
INLINE vec rough_inverse_root(vec x) {
#if defined(X86) && LANES == 16
    return _mm512_rsqrt14_ps(x);
#elif defined(X86)
    return X86(rsqrt_ps)(x);
#else
    return 1.0f / square_root(x);
#endif
}

/* Appends the non-zeros of row[first:first + 8], and may write up to 8 entries. */
INLINE Entry *append_nonzeros(const float *row, int first, Entry *out) {
#if defined(X86) && LANES > 4
    const __m256 values = _mm256_loadu_ps(row + first);
    const int mask = _mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_setzero_ps(), _CMP_NEQ_UQ));
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)fastrbm_set_bits[mask]));
    const __m256 kept = _mm256_permutevar8x32_ps(values, order);
    const __m256 indices = _mm256_castsi256_ps(_mm256_add_epi32(order, _mm256_set1_epi32(first)));
    _mm256_storeu_ps((float *)out, _mm256_unpacklo_ps(indices, kept));
    _mm256_storeu_ps((float *)(out + 4), _mm256_unpackhi_ps(indices, kept));
    return out + __builtin_popcount(mask);
#else
    UNROLL for (int i = first; i < first + 8; i++) {
        *out = (Entry){i, row[i]};
        out += row[i] != 0;
    }
    return out;
#endif
}

INLINE float lane_sum(vec x) {
#if defined(X86) && LANES == 16
    return _mm512_reduce_add_ps(x);
#elif defined(X86) && LANES == 8
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#else
    float total = 0;
    for (int i = 0; i < LANES; i++) total += LANE(x, i);
    return total;
#endif
}

INLINE void transpose_8x8(const float *in, ptrdiff_t in_stride, float *out, ptrdiff_t out_stride) {
#if defined(X86) && LANES > 4
    UNROLL for (int column = 0; column < 8; column += 4) {
        __m256 pair[4];
        UNROLL for (int i = 0; i < 4; i++)
            pair[i] = _mm256_loadu2_m128(in + (i + 4) * in_stride + column, in + i * in_stride + column);
        __m256 a = _mm256_unpacklo_ps(pair[0], pair[1]), b = _mm256_unpacklo_ps(pair[2], pair[3]);
        __m256 c = _mm256_unpackhi_ps(pair[0], pair[1]), d = _mm256_unpackhi_ps(pair[2], pair[3]);
        _mm256_storeu_ps(out + column * out_stride, _mm256_shuffle_ps(a, b, 0x44));
        _mm256_storeu_ps(out + (column + 1) * out_stride, _mm256_shuffle_ps(a, b, 0xee));
        _mm256_storeu_ps(out + (column + 2) * out_stride, _mm256_shuffle_ps(c, d, 0x44));
        _mm256_storeu_ps(out + (column + 3) * out_stride, _mm256_shuffle_ps(c, d, 0xee));
    }
#else
    UNROLL for (int j = 0; j < 8; j++)
        UNROLL for (int i = 0; i < 8; i++) out[j * out_stride + i] = in[i * in_stride + j];
#endif
}

#endif
