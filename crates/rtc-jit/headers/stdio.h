#ifndef __RTC_STDIO_H
#define __RTC_STDIO_H
#include <stddef.h>
#define EOF (-1)
typedef struct __rtc_file FILE;
#define stdout ((FILE*)1)
#define stderr ((FILE*)2)
// The host's functions are declared and not defined: a helper that no kernel calls may name them.
extern "C" __device__ int fprintf(FILE*, const char*, ...);
extern "C" __device__ int sprintf(char*, const char*, ...);
extern "C" __device__ int snprintf(char*, size_t, const char*, ...);
extern "C" __device__ int fflush(FILE*);
extern "C" __device__ int puts(const char*);
#endif
