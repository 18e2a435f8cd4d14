#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

// Each thread sorts a row, and gives its sum, its largest element and how many elements are negative.
__global__ void summarise(int* rows, int* summaries, int length) {
    int *row = rows + threadIdx.x * length, *summary = summaries + threadIdx.x * 3;
    summary[0] = thrust::reduce(thrust::device, row, row + length);
    summary[1] = *thrust::max_element(thrust::seq, row, row + length);
    thrust::sort(thrust::seq, row, row + length);
    summary[2] = thrust::lower_bound(thrust::seq, row, row + length, 0) - row;
}
