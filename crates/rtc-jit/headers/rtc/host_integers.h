// Under NVRTC the toolkit's headers declare `int64_t` as `long long`. After this header they agree with the
// host and with <stdint.h>, by the rewrites in adapt.rs. __RTC_NVRTC_INTEGERS is set for a program that
// already has NVRTC's integers.
#ifndef __RTC_RTC_HOST_INTEGERS_H
#define __RTC_RTC_HOST_INTEGERS_H
#ifndef __RTC_NVRTC_INTEGERS
#define __RTC_HOST_INTEGERS
#undef __RTC_INT64
#define __RTC_INT64 __INT64_TYPE__
#endif
#endif
