/* Counter-based random numbers: a draw is a function of its key and unit. */
#ifndef FASTRBM_RANDOM_H
#define FASTRBM_RANDOM_H

#include <stdint.h>

/* A new key from a key and a counter (the SplitMix64 finaliser). */
static inline uint64_t subkey(uint64_t key, uint64_t counter) {
    uint64_t x = key + (counter + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
}

/* 24 random bits; a macro so that scalars and vectors share it. */
#define SCRAMBLE(x, low, high)         \
    x = x * 0x9e3779b9u + (low);       \
    x = (x ^ x >> 16) * 0x7feb352du;   \
    x ^= (high);                       \
    x = (x ^ x >> 15) * 0x846ca68bu;   \
    x >>= 8

static inline float uniform_at(uint64_t key, uint32_t unit) {
    SCRAMBLE(unit, (uint32_t)key, (uint32_t)(key >> 32));
    return (float)unit * 0x1p-24f;
}

#endif
