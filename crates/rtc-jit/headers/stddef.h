#ifndef __RTC_STDDEF_H
#define __RTC_STDDEF_H
// NVRTC declares size_t, ptrdiff_t and NULL itself.
#include <rtc/max_align_t.h>
// libcu++ has an offsetof too, which is not a constant expression.
#undef offsetof
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif
