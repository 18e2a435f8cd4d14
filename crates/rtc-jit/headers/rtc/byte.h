#ifndef __RTC_RTC_BYTE_H
#define __RTC_RTC_BYTE_H
#if __cplusplus >= 201703L
namespace std {
enum class byte : unsigned char {};
template <class __T> __device__ constexpr __T to_integer(byte __b) { return __T(__b); }
template <class __T> __device__ constexpr byte operator<<(byte __b, __T __n) { return byte(unsigned(__b) << __n); }
template <class __T> __device__ constexpr byte operator>>(byte __b, __T __n) { return byte(unsigned(__b) >> __n); }
__device__ constexpr byte operator|(byte __a, byte __b) { return byte(unsigned(__a) | unsigned(__b)); }
__device__ constexpr byte operator&(byte __a, byte __b) { return byte(unsigned(__a) & unsigned(__b)); }
__device__ constexpr byte operator^(byte __a, byte __b) { return byte(unsigned(__a) ^ unsigned(__b)); }
__device__ constexpr byte operator~(byte __b) { return byte(~unsigned(__b)); }
}
#endif
#endif
