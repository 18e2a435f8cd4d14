#include <thrust/complex.h>
#include <thrust/functional.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/random.h>
#include <thrust/tuple.h>

struct Square {
    using result_type = float;
    __host__ __device__ float operator()(int x) const { return float(x) * x; }
};

__global__ void mix(float* out, thrust::complex<float> z) {
    auto squares = thrust::make_transform_iterator(thrust::make_counting_iterator(0), Square{});
    thrust::minstd_rand engine(threadIdx.x + 1);
    auto parts = thrust::make_tuple(float(squares[threadIdx.x]), thrust::abs(z * z));
    out[threadIdx.x] = thrust::plus<float>{}(thrust::get<0>(parts), thrust::get<1>(parts)) + engine() % 2;
}
