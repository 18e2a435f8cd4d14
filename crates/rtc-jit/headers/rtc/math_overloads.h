// The standard's overloads for integers and mixed types, in a namespace that no program looks into.
#ifndef __RTC_RTC_MATH_OVERLOADS_H
#define __RTC_RTC_MATH_OVERLOADS_H
namespace __rtc {
// `real<T>` is the type in which the standard computes with a T. It exists only for arithmetic types.
template <class __T> struct real_of {};
#define __RTC_REAL(__T, __R) template <> struct real_of<__T> { typedef __R type; };
__RTC_REAL(bool, double) __RTC_REAL(char, double) __RTC_REAL(signed char, double)
__RTC_REAL(unsigned char, double) __RTC_REAL(short, double) __RTC_REAL(unsigned short, double)
__RTC_REAL(int, double) __RTC_REAL(unsigned, double) __RTC_REAL(long, double)
__RTC_REAL(unsigned long, double) __RTC_REAL(long long, double) __RTC_REAL(unsigned long long, double)
__RTC_REAL(double, double) __RTC_REAL(float, float) __RTC_REAL(long double, long double)
template <class __T> using real = typename real_of<__T>::type;
template <class __T, class __U> using common = decltype(real<__T>() + real<__U>());

// NVRTC's own functions for float and double are no templates, so they win where they fit exactly. The rest
// goes through double, which is also what the GPU makes of a long double.
#define __RTC_UNARY(__f) \
    template <class __T> __device__ real<__T> __f(__T __x) { return ::__f(double(__x)); }
#define __RTC_BINARY(__f) template <class __T, class __U> \
    __device__ common<__T, __U> __f(__T __x, __U __y) { return ::__f(double(__x), double(__y)); }
__RTC_UNARY(ceil) __RTC_UNARY(exp) __RTC_UNARY(floor) __RTC_UNARY(log) __RTC_UNARY(log2) __RTC_UNARY(sqrt)
__RTC_BINARY(atan2) __RTC_BINARY(copysign) __RTC_BINARY(fdim) __RTC_BINARY(fmax) __RTC_BINARY(fmin)
__RTC_BINARY(fmod) __RTC_BINARY(hypot) __RTC_BINARY(nextafter) __RTC_BINARY(remainder)
template <class __T, class __U, class __V> __device__ common<common<__T, __U>, __V> fma(__T __x, __U __y, __V __z) {
    return ::fma(double(__x), double(__y), double(__z));
}
template <class __T, class __U> __device__ common<__T, __U> remquo(__T __x, __U __y, int* __quotient) {
    return ::remquo(double(__x), double(__y), __quotient);
}

// NVRTC's `pow(float, int)` gives a float and its tests give an int, so `std` gets none of those overloads.
// These are templates only so that `using namespace std` makes no call ambiguous.
template <class = void> __device__ float pow(float __x, float __y) { return ::powf(__x, __y); }
template <class = void> __device__ double pow(double __x, double __y) { return ::pow(__x, __y); }
__RTC_BINARY(pow)
#define __RTC_TEST(__f) template <class __T, class __R = real<__T>> \
    __device__ bool __f(__T __x) { return sizeof(__R) == 4 ? ::__f(float(__x)) : ::__f(double(__x)); }
__RTC_TEST(isfinite) __RTC_TEST(isinf) __RTC_TEST(isnan) __RTC_TEST(signbit)

// The numbers are those of FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL and FP_NORMAL.
template <class __T, class = real<__T>> __device__ int fpclassify(__T __x) {
    const double __size = ::fabs(double(__x));
    const double __least_normal = sizeof(real<__T>) == 4 ? __FLT_MIN__ : __DBL_MIN__;
    return __x != __x ? 0 : __size > __DBL_MAX__ ? 1 : __x == 0 ? 2 : __size < __least_normal ? 3 : 4;
}
template <class __T, class = real<__T>> __device__ bool isnormal(__T __x) { return __rtc::fpclassify(__x) == 4; }
}
#endif
