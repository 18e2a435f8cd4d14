#ifndef __RTC_TIME_H
#define __RTC_TIME_H
#include <rtc/host_integers.h>
typedef __INT64_TYPE__ time_t;
#ifdef _WIN64
#define CLOCKS_PER_SEC 1000L
#else
#define CLOCKS_PER_SEC 1000000L
#endif
#endif
