#ifndef __RTC_INTTYPES_H
#define __RTC_INTTYPES_H
#include <stdint.h>
#if defined(__RTC_LONG_INT64)
#define __RTC_PRI64 "l"
#else
#define __RTC_PRI64 "ll"
#endif
#define PRId8 "d"
#define PRIi8 "i"
#define PRIu8 "u"
#define PRIx8 "x"
#define PRIX8 "X"
#define PRId16 "d"
#define PRIi16 "i"
#define PRIu16 "u"
#define PRIx16 "x"
#define PRIX16 "X"
#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRIX32 "X"
#define PRId64 __RTC_PRI64 "d"
#define PRIi64 __RTC_PRI64 "i"
#define PRIu64 __RTC_PRI64 "u"
#define PRIx64 __RTC_PRI64 "x"
#define PRIX64 __RTC_PRI64 "X"
#define PRIdPTR __RTC_PRI64 "d"
#define PRIiPTR __RTC_PRI64 "i"
#define PRIuPTR __RTC_PRI64 "u"
#define PRIxPTR __RTC_PRI64 "x"
#define PRIXPTR __RTC_PRI64 "X"
#define PRIdMAX __RTC_PRI64 "d"
#define PRIiMAX __RTC_PRI64 "i"
#define PRIuMAX __RTC_PRI64 "u"
#define PRIxMAX __RTC_PRI64 "x"
#define PRIXMAX __RTC_PRI64 "X"
#endif
