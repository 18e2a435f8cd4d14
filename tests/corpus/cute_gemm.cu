// C = SALT * A * B^T for row-major A (m x k), B (n x k) and C (m x n). All sizes are multiples of 32.
#include <cute/tensor.hpp>

#ifndef SALT
#define SALT 1
#endif

extern "C" __global__ void __launch_bounds__(64) k(const float* a, const float* b, float* c, int m, int n, int depth) {
    using namespace cute;
    const auto rows_of = [](auto* data, int rows, int columns) {
        return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), make_stride(columns, _1{}));
    };
    const auto panel = Shape<_32, _8>{};
    auto panels_a = local_tile(rows_of(a, m, depth), panel, make_coord(blockIdx.x, _));
    auto panels_b = local_tile(rows_of(b, n, depth), panel, make_coord(blockIdx.y, _));
    auto tile_c = local_tile(rows_of(c, m, n), Shape<_32, _32>{}, make_coord(blockIdx.x, blockIdx.y));

    __shared__ float storage[2][32 * 8];
    auto staged_a = make_tensor(make_smem_ptr(storage[0]), make_layout(panel));
    auto staged_b = make_tensor(make_smem_ptr(storage[1]), make_layout(panel));
    const auto threads = Layout<Shape<_8, _8>>{};
    const auto mine = [&](auto tensor) { return local_partition(tensor, threads, threadIdx.x); };
    auto my_rows = local_partition(staged_a, threads, threadIdx.x, Step<_1, X>{});
    auto my_columns = local_partition(staged_b, threads, threadIdx.x, Step<X, _1>{});

    auto sums = make_tensor_like(mine(tile_c));
    clear(sums);
    for (int step = 0; step < size<2>(panels_a); ++step) {
        copy(mine(panels_a(_, _, step)), mine(staged_a));
        copy(mine(panels_b(_, _, step)), mine(staged_b));
        __syncthreads();
        gemm(my_rows, my_columns, sums);
        __syncthreads();
    }
    axpby(float(SALT), sums, 0.0f, mine(tile_c));
}
