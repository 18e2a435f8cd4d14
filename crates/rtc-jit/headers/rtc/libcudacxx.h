// The version of libcu++, as 208 for 2.8.
#ifndef __RTC_RTC_LIBCUDACXX_H
#define __RTC_RTC_LIBCUDACXX_H
#include <cuda/std/version>
#include <cstddef>
#define __RTC_CCCL (_LIBCUDACXX_CUDA_API_VERSION / 1000000 * 100 + _LIBCUDACXX_CUDA_API_VERSION / 1000 % 1000)
#endif
