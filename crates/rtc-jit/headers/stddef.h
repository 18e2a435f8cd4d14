#ifndef __RTC_STDDEF_H
#define __RTC_STDDEF_H
// NVRTC declares size_t, ptrdiff_t and NULL itself.
// libcu++ has an offsetof too, which is not a constant expression.
#undef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
struct __attribute__((aligned(16))) max_align_t { char __bytes[32]; };
#endif
