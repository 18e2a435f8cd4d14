#ifndef __RTC_STRING_H
#define __RTC_STRING_H
#include <stddef.h>
// NVRTC declares memcpy and memset itself.
// The host's functions are declared and not defined: a helper that no kernel calls may name them.
extern "C" __device__ void* memmove(void*, const void*, size_t);
extern "C" __device__ int memcmp(const void*, const void*, size_t);
extern "C" __device__ size_t strlen(const char*);
extern "C" __device__ int strcmp(const char*, const char*);
#endif
