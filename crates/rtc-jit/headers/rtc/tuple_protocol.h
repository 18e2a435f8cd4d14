// Declares tuple_size and tuple_element for a type of ours. libcu++ has a pair of its own beside the one in
// `std`, except in old releases, where the two are the same.
#ifndef __RTC_RTC_TUPLE_PROTOCOL_H
#define __RTC_RTC_TUPLE_PROTOCOL_H
#include <utility>
#include <cuda/std/tuple>
#define __RTC_LIST(...) __VA_ARGS__
#define __RTC_PROTOCOL_IN(__space, __cv, __parameters, __type, __size, __element) \
    template <__RTC_LIST __parameters> struct __space::tuple_size<__cv __RTC_LIST __type> \
        : ::std::integral_constant<size_t, __size> {}; \
    template <size_t __I, __RTC_LIST __parameters> struct __space::tuple_element<__I, __cv __RTC_LIST __type> { \
        typedef __RTC_LIST __element __plain; \
        typedef __cv __plain type; \
    };
#if __RTC_CCCL < 201
#define __RTC_TUPLE_PROTOCOL(...) __RTC_PROTOCOL_IN(cuda::std, , __VA_ARGS__)
#else
#define __RTC_TUPLE_PROTOCOL(...) __RTC_PROTOCOL_IN(cuda::std, , __VA_ARGS__) \
    __RTC_PROTOCOL_IN(std, , __VA_ARGS__) __RTC_PROTOCOL_IN(std, const, __VA_ARGS__)
#endif
#endif
