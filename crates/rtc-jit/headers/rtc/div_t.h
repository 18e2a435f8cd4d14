#ifndef __RTC_RTC_DIV_T_H
#define __RTC_RTC_DIV_T_H
struct div_t { int quot, rem; };
#endif
