// For a program with `__host__` functions. They become device functions that no kernel calls.
#ifndef __RTC_RTC_HOST_FUNCTIONS_H
#define __RTC_RTC_HOST_FUNCTIONS_H
#undef __host__
#define __host__
#endif
