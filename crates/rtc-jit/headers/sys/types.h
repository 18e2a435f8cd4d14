#ifndef __RTC_SYS_TYPES_H
#define __RTC_SYS_TYPES_H
#include <stdint.h>
typedef long ssize_t;
typedef long off_t;
typedef unsigned char u_char, u_int8_t;
typedef unsigned short ushort, u_short, u_int16_t;
typedef unsigned int uint, u_int, u_int32_t;
typedef unsigned long ulong, u_long;
typedef __rtc_uint64 u_int64_t;
#endif
