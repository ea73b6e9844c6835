from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from "random.h" nogil:
    uint64_t subkey(uint64_t key, uint64_t counter)
    float uniform_at(uint64_t key, uint32_t unit)


cdef extern from "kernels.h" nogil:
    enum:
        BLOCK
        FIXED_DEPTH
        SWEEP_ROWS
        CELL_MISSING
        CELL_CLIPPED
        CELL_INFINITE

    void fetch_to_read(const void* start, ptrdiff_t n_bytes)
    void fetch_to_write(const void* start, ptrdiff_t n_bytes)

    ctypedef struct Entry:
        int32_t index
        float value

    ctypedef struct Product:
        const float* panel
        ptrdiff_t panel_stride
        int width
        const float* start
        ptrdiff_t start_stride
        float* out
        ptrdiff_t out_stride

    ctypedef struct FixedPanel:
        pass

    ctypedef struct Optimizer:
        bint adam
        float rate, shrink, momentum, square_momentum

    ctypedef struct Update:
        float* value
        float* velocity
        float* square
        const float* gradient
        int n_rows, width
        ptrdiff_t stride
        const int32_t* counts
        const float* visible_mean
        const float* visible_gradient
        const float* hidden_mean
        const float* hidden_gradient
        float* visible_drift
        float* hidden_drift

    ctypedef struct Sweep:
        int n_hidden, n_outputs, n_sweeps, burn_in
        ptrdiff_t stride
        const float* theta
        const float* raised
        const float* lowered
        const float* reach
        const float* precision
        float* field
        float* target
        float* strength
        uint32_t* keys
        float* logits
        float* state
        float* total
        float* scratch

    ctypedef struct Kernels:
        const char* name
        void (*sparse_product)(const Product*, const Entry*, ptrdiff_t, const int32_t*,
                               const int32_t*, ptrdiff_t, int, int) noexcept nogil
        void (*dense_product)(const Product*, const float*, ptrdiff_t, ptrdiff_t, int, int) noexcept nogil
        float (*quantise)(const float*, ptrdiff_t, int, int, FixedPanel*) noexcept nogil
        void (*binary_product)(const Product*, const FixedPanel*, const Entry*, ptrdiff_t, const int32_t*,
                               const int32_t*, ptrdiff_t, int, int) noexcept nogil
        void (*dots)(const float*, ptrdiff_t, int, const float*, ptrdiff_t, ptrdiff_t, int, int,
                     const float*, float*, ptrdiff_t) noexcept nogil
        void (*transpose)(const float*, ptrdiff_t, int, int, float*, ptrdiff_t) noexcept nogil
        void (*sigmoid)(const float*, float, float*, int) noexcept nogil
        void (*bernoulli)(const float*, float, uint64_t, float*, float*, int) noexcept nogil
        void (*threshold)(const float*, uint64_t, float*, int) noexcept nogil
        void (*normal)(uint64_t, float*, int) noexcept nogil
        void (*dropout)(const float*, float, uint64_t, float*, int) noexcept nogil
        void (*exp)(const float*, float, float*, int) noexcept nogil
        void (*blend)(const float*, float, const float*, float, float*, int) noexcept nogil
        double (*softplus_sum)(const float*, float, const float*, float, float*, int) noexcept nogil
        float (*largest_gap)(const float*, const float*, int) noexcept nogil
        void (*convert)(char, const char*, ptrdiff_t, const double*, const double*, float*, int) noexcept nogil
        void (*warp)(float*, const float*, const float*, int) noexcept nogil
        int (*clip)(float*, const float*, const float*, int) noexcept nogil
        void (*compress)(const float*, int, Entry*, int32_t*) noexcept nogil
        void (*update)(const Optimizer*, const Update*) noexcept nogil
        void (*softmax_sweep)(const Sweep*) noexcept nogil
        void (*gaussian_sweep)(const Sweep*) noexcept nogil

    const Kernels* fastrbm_kernels(int rank)


cdef const Kernels* kernels


cdef inline Py_ssize_t ceil_div(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    return (n + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    return ceil_div(n, size) * size


cdef inline void scale(const float* x, float factor, float* out, int n) noexcept nogil:
    kernels.blend(x, factor, x, 0, out, n)


cdef inline float dot(const float* x, const float* y, int width) noexcept nogil:
    cdef float result
    kernels.dots(x, 0, 1, y, 0, BLOCK, 1, width, NULL, &result, 0)
    return result
