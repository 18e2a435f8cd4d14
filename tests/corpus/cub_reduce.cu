#include <cstdint>
#include <cub/block/block_reduce.cuh>

__global__ void total(const int64_t* values, int64_t* sum) {
    using Reduce = cub::BlockReduce<int64_t, 256>;
    __shared__ Reduce::TempStorage storage;
    const int64_t all = Reduce(storage).Sum(values[threadIdx.x]);
    if (threadIdx.x == 0) *sum = all;
}
