#pragma once
#include <cstdint>

inline __device__ uint32_t thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
