#ifndef __RTC_STDINT_H
#define __RTC_STDINT_H
// libcu++ declares these too and makes the 64-bit ones `long long`, where the host has `long`.
// The engine defines __RTC_LONG_INT64 for a program that compiles only with the host's choice.
#ifdef __RTC_LONG_INT64
typedef long __rtc_int64;
typedef unsigned long __rtc_uint64;
#define __RTC_INT64_C(x) x##L
#else
typedef long long __rtc_int64;
typedef unsigned long long __rtc_uint64;
#define __RTC_INT64_C(x) x##LL
#endif

// The engine defines __RTC_OWN_<type> for a program that declares that type differently.
#ifndef __RTC_OWN_int8_t
typedef signed char int8_t;
#endif
#ifndef __RTC_OWN_uint8_t
typedef unsigned char uint8_t;
#endif
#ifndef __RTC_OWN_int16_t
typedef short int16_t;
#endif
#ifndef __RTC_OWN_uint16_t
typedef unsigned short uint16_t;
#endif
#ifndef __RTC_OWN_int32_t
typedef int int32_t;
#endif
#ifndef __RTC_OWN_uint32_t
typedef unsigned int uint32_t;
#endif
#ifndef __RTC_OWN_int64_t
typedef __rtc_int64 int64_t;
#endif
#ifndef __RTC_OWN_uint64_t
typedef __rtc_uint64 uint64_t;
#endif
#ifndef __RTC_OWN_intptr_t
typedef __rtc_int64 intptr_t;
#endif
#ifndef __RTC_OWN_uintptr_t
typedef __rtc_uint64 uintptr_t;
#endif
#ifndef __RTC_OWN_intmax_t
typedef __rtc_int64 intmax_t;
#endif
#ifndef __RTC_OWN_uintmax_t
typedef __rtc_uint64 uintmax_t;
#endif

typedef signed char int_least8_t;
typedef unsigned char uint_least8_t;
typedef short int_least16_t;
typedef unsigned short uint_least16_t;
typedef int int_least32_t;
typedef unsigned int uint_least32_t;
typedef __rtc_int64 int_least64_t;
typedef __rtc_uint64 uint_least64_t;
typedef signed char int_fast8_t;
typedef unsigned char uint_fast8_t;
typedef short int_fast16_t;
typedef unsigned short uint_fast16_t;
typedef int int_fast32_t;
typedef unsigned int uint_fast32_t;
typedef __rtc_int64 int_fast64_t;
typedef __rtc_uint64 uint_fast64_t;

#ifndef INT8_MAX
#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define INT64_MIN (-INT64_MAX - 1)
#define INT64_MAX __RTC_INT64_C(9223372036854775807)
#define UINT64_MAX __RTC_INT64_C(18446744073709551615U)
#endif
#ifndef INTPTR_MAX
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#endif
#ifndef PTRDIFF_MIN
#define PTRDIFF_MIN (-9223372036854775807L - 1)
#endif
#ifndef PTRDIFF_MAX
#define PTRDIFF_MAX 9223372036854775807L
#endif
#ifndef SIZE_MAX
#define SIZE_MAX 18446744073709551615UL
#endif
#ifndef INT8_C
#define INT8_C(x) x
#define INT16_C(x) x
#define INT32_C(x) x
#define INT64_C(x) __RTC_INT64_C(x)
#define UINT8_C(x) x
#define UINT16_C(x) x
#define UINT32_C(x) x##U
#define UINT64_C(x) __RTC_INT64_C(x##U)
#define INTMAX_C(x) INT64_C(x)
#define UINTMAX_C(x) UINT64_C(x)
#endif
#endif
