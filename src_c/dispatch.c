#include "kernels.h"

extern const Kernels fastrbm_baseline, fastrbm_avx2, fastrbm_avx512;

const Kernels *fastrbm_kernels(int rank) {
#ifdef FASTRBM_X86_VARIANTS
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && rank-- == 0)
        return &fastrbm_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && rank-- == 0)
        return &fastrbm_avx2;
#endif
    return rank == 0 ? &fastrbm_baseline : NULL;
}
