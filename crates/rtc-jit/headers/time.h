#ifndef __RTC_TIME_H
#define __RTC_TIME_H
// As in libcu++, which declares it too.
typedef long long time_t;
#define CLOCKS_PER_SEC 1000000L
#endif
