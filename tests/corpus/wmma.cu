// One warp multiplies two 16 x 16 matrices.
#include <cuda_runtime.h>
#include <mma.h>

__global__ void multiply(const half* a, const half* b, float* c) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> product;
    fill_fragment(product, 0.0f);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, b, 16);
    mma_sync(product, left, right, product);
    store_matrix_sync(c, product, 16, mem_row_major);
}
