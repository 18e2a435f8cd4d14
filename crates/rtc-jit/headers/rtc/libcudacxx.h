// What every header that stands on libcu++ starts with. __RTC_CCCL is its version, as 208 for 2.8.
#ifndef __RTC_RTC_LIBCUDACXX_H
#define __RTC_RTC_LIBCUDACXX_H
#include <rtc/host_integers.h>
#include <cuda/std/version>
#include <cstddef>
#define __RTC_CCCL (_LIBCUDACXX_CUDA_API_VERSION / 1000000 * 100 + _LIBCUDACXX_CUDA_API_VERSION / 1000 % 1000)
// For functions that C++11 cannot evaluate at compile time.
#if __cplusplus >= 201402L
#define __RTC_CONSTEXPR constexpr
#else
#define __RTC_CONSTEXPR
#endif
#endif
