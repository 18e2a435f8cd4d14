#include <cub/block/block_scan.cuh>
#include <limits>

__global__ void offsets(int* counts) {
    using Scan = cub::BlockScan<int, 256>;
    __shared__ Scan::TempStorage storage;
    static_assert(std::numeric_limits<int>::is_signed, "");
    Scan(storage).ExclusiveSum(counts[threadIdx.x], counts[threadIdx.x]);
}
