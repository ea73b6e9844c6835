#include "kernels.h"

extern const Kernels fastrbm_baseline, fastrbm_avx2, fastrbm_avx512;

uint8_t fastrbm_set_bits[256][8];

static void list_set_bits(void) {
    /* The order in which interleaving within 128-bit halves puts them back in sequence. */
    static const int slots[8] = {0, 1, 4, 5, 2, 3, 6, 7};
    for (int mask = 0; mask < 256; mask++)
        for (int bit = 0, count = 0; bit < 8; bit++)
            if (mask >> bit & 1) fastrbm_set_bits[mask][slots[count++]] = (uint8_t)bit;
}

const Kernels *fastrbm_kernels(int rank) {
    list_set_bits();
#ifdef FASTRBM_X86_VARIANTS
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && rank-- == 0)
        return &fastrbm_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && rank-- == 0)
        return &fastrbm_avx2;
#endif
    return rank == 0 ? &fastrbm_baseline : NULL;
}
