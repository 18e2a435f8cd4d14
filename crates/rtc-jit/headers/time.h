#ifndef __RTC_TIME_H
#define __RTC_TIME_H
#include <rtc/host_integers.h>
typedef long time_t;
#define CLOCKS_PER_SEC 1000000L
#endif
