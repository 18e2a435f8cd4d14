// For a program whose helpers call the host's CUDA runtime. The functions are declared and not defined, so
// such a helper compiles as long as no kernel calls it.
#ifndef __RTC_RTC_HOST_RUNTIME_H
#define __RTC_RTC_HOST_RUNTIME_H
#define __RTC_HOST_CALL(__f) template <class... __A> __device__ cudaError_t __f(__A&&...);
__RTC_HOST_CALL(cudaDeviceGetAttribute) __RTC_HOST_CALL(cudaDeviceReset)
__RTC_HOST_CALL(cudaDeviceSynchronize) __RTC_HOST_CALL(cudaEventCreate)
__RTC_HOST_CALL(cudaEventCreateWithFlags) __RTC_HOST_CALL(cudaEventDestroy)
__RTC_HOST_CALL(cudaEventElapsedTime) __RTC_HOST_CALL(cudaEventRecord) __RTC_HOST_CALL(cudaEventSynchronize)
__RTC_HOST_CALL(cudaFree) __RTC_HOST_CALL(cudaFreeAsync) __RTC_HOST_CALL(cudaFreeHost)
__RTC_HOST_CALL(cudaFuncGetAttributes) __RTC_HOST_CALL(cudaFuncSetAttribute) __RTC_HOST_CALL(cudaGetDevice)
__RTC_HOST_CALL(cudaGetDeviceCount) __RTC_HOST_CALL(cudaGetDeviceProperties)
__RTC_HOST_CALL(cudaGetLastError) __RTC_HOST_CALL(cudaMalloc) __RTC_HOST_CALL(cudaMallocAsync)
__RTC_HOST_CALL(cudaMallocHost) __RTC_HOST_CALL(cudaMallocManaged) __RTC_HOST_CALL(cudaMemGetInfo)
__RTC_HOST_CALL(cudaMemcpy) __RTC_HOST_CALL(cudaMemcpyAsync) __RTC_HOST_CALL(cudaMemcpyFromSymbol)
__RTC_HOST_CALL(cudaMemcpyToSymbol) __RTC_HOST_CALL(cudaMemset) __RTC_HOST_CALL(cudaMemsetAsync)
__RTC_HOST_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor) __RTC_HOST_CALL(cudaPeekAtLastError)
__RTC_HOST_CALL(cudaSetDevice) __RTC_HOST_CALL(cudaStreamCreate) __RTC_HOST_CALL(cudaStreamDestroy)
__RTC_HOST_CALL(cudaStreamSynchronize)
template <class __E> __device__ const char* cudaGetErrorString(__E);
template <class __E> __device__ const char* cudaGetErrorName(__E);
#endif
