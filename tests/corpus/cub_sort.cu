// Each block of 128 threads sorts 512 keys.
#include <cub/cub.cuh>

__global__ void sort(unsigned* keys) {
    using Sort = cub::BlockRadixSort<unsigned, 128, 4>;
    __shared__ Sort::TempStorage storage;
    unsigned mine[4];
    cub::LoadDirectBlocked(threadIdx.x, keys + blockIdx.x * 512, mine);
    Sort(storage).Sort(mine);
    cub::StoreDirectBlocked(threadIdx.x, keys + blockIdx.x * 512, mine);
}
