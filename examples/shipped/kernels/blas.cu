#include "index.cuh"

struct Range {
    float low, high;
};

extern "C" __global__ void saxpy(float a, const float* __restrict__ x, float* y, uint32_t n) {
    if (uint32_t i = thread_index(); i < n) y[i] += a * x[i];
}

template <class T> __global__ void fill(T* x, T value, uint32_t n) {
    if (uint32_t i = thread_index(); i < n) x[i] = value;
}

// A keyword in Rust, so its function is `match_`.
extern "C" __global__ void match(float* x, Range range, uint32_t n) {
    if (uint32_t i = thread_index(); i < n) x[i] = fminf(fmaxf(x[i], range.low), range.high);
}
