#ifndef __RTC_RTC_MAX_ALIGN_T_H
#define __RTC_RTC_MAX_ALIGN_T_H
struct __attribute__((aligned(16))) max_align_t { char __bytes[32]; };
#endif
