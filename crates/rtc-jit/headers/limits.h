#ifndef __RTC_LIMITS_H
#define __RTC_LIMITS_H
#define CHAR_BIT 8
#define CHAR_MIN ('\xff' < 0 ? -128 : 0)
#define CHAR_MAX ('\xff' < 0 ? 127 : 255)
#define SCHAR_MIN (-__SCHAR_MAX__ - 1)
#define SCHAR_MAX __SCHAR_MAX__
#define UCHAR_MAX 0xff
#define SHRT_MIN (-__SHRT_MAX__ - 1)
#define SHRT_MAX __SHRT_MAX__
#define USHRT_MAX 0xffff
#define INT_MIN (-__INT_MAX__ - 1)
#define INT_MAX __INT_MAX__
#define UINT_MAX 0xffffffffU
#define LONG_MIN (-__LONG_MAX__ - 1)
#define LONG_MAX __LONG_MAX__
#define ULONG_MAX (__LONG_MAX__ * 2UL + 1UL)
#define LLONG_MIN (-__LONG_LONG_MAX__ - 1)
#define LLONG_MAX __LONG_LONG_MAX__
#define ULLONG_MAX 0xffffffffffffffffULL
#define LONG_LONG_MIN (-__LONG_LONG_MAX__ - 1)
#define LONG_LONG_MAX __LONG_LONG_MAX__
#define ULONG_LONG_MAX 0xffffffffffffffffULL
#endif
