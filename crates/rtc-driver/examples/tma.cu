#include <cuda.h>

// Each block has the accelerator copy a tile of 32 by 8 into shared memory, doubles it, and has it copied out.
__global__ void double_tiles(const __grid_constant__ CUtensorMap in, const __grid_constant__ CUtensorMap out) {
    __shared__ alignas(128) float tile[8][32];
    __shared__ unsigned long long arrival;
    unsigned tile_at = __cvta_generic_to_shared(tile);
    unsigned arrival_at = __cvta_generic_to_shared(&arrival);
    int x = blockIdx.x * 32;
    int y = blockIdx.y * 8;
    bool leads = threadIdx.x == 0 && threadIdx.y == 0;

    if (leads) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(arrival_at));
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(arrival_at), "n"(sizeof tile));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(tile_at), "l"(&in), "r"(x), "r"(y), "r"(arrival_at) : "memory");
    }
    __syncthreads();
    for (unsigned has_arrived = 0; !has_arrived;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(has_arrived) : "r"(arrival_at) : "memory");
    }

    tile[threadIdx.y][threadIdx.x] *= 2;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();

    if (leads) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     ::"l"(&out), "r"(x), "r"(y), "r"(tile_at) : "memory");
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    }
}
