#ifndef __RTC_MATH_H
#define __RTC_MATH_H
// NVRTC declares the functions itself, for float and double.
#ifndef INFINITY
#define INFINITY __INFINITY__
#endif
#ifndef NAN
#define NAN __NAN__
#endif
#ifndef HUGE_VALF
#define HUGE_VALF __INFINITY__
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)__INFINITY__)
#endif
#ifndef MAXFLOAT
#define MAXFLOAT 3.40282347e+38F
#endif
#ifndef M_E
#define M_E 2.7182818284590452354
#endif
#ifndef M_LOG2E
#define M_LOG2E 1.4426950408889634074
#endif
#ifndef M_LOG10E
#define M_LOG10E 0.43429448190325182765
#endif
#ifndef M_LN2
#define M_LN2 0.69314718055994530942
#endif
#ifndef M_LN10
#define M_LN10 2.30258509299404568402
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef M_PI_2
#define M_PI_2 1.57079632679489661923
#endif
#ifndef M_PI_4
#define M_PI_4 0.78539816339744830962
#endif
#ifndef M_SQRT2
#define M_SQRT2 1.41421356237309504880
#endif
#ifndef M_SQRT1_2
#define M_SQRT1_2 0.70710678118654752440
#endif
#ifndef M_1_PI
#define M_1_PI 0.31830988618379067154
#endif
#ifndef M_2_PI
#define M_2_PI 0.63661977236758134308
#endif
#ifndef M_2_SQRTPI
#define M_2_SQRTPI 1.12837916709551257390
#endif
#ifndef M_PIf
#define M_Ef 2.7182818284590452354f
#define M_LOG2Ef 1.4426950408889634074f
#define M_LOG10Ef 0.43429448190325182765f
#define M_LN2f 0.69314718055994530942f
#define M_LN10f 2.30258509299404568402f
#define M_PIf 3.14159265358979323846f
#define M_PI_2f 1.57079632679489661923f
#define M_PI_4f 0.78539816339744830962f
#define M_SQRT2f 1.41421356237309504880f
#define M_SQRT1_2f 0.70710678118654752440f
#define M_1_PIf 0.31830988618379067154f
#define M_2_PIf 0.63661977236758134308f
#define M_2_SQRTPIf 1.12837916709551257390f
#endif
#ifndef FP_NAN
// Not macros, because CUTLASS declares these names itself.
enum { FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL };
#endif
typedef float float_t;
typedef double double_t;

// A call with integers, or with mixed types, is made in double.
namespace __rtc {
template <class __T> struct number {};
#define __RTC_NUMBER(__T) template <> struct number<__T> { typedef double type; };
__RTC_NUMBER(bool) __RTC_NUMBER(char) __RTC_NUMBER(signed char) __RTC_NUMBER(unsigned char)
__RTC_NUMBER(short) __RTC_NUMBER(unsigned short) __RTC_NUMBER(int) __RTC_NUMBER(unsigned)
__RTC_NUMBER(long) __RTC_NUMBER(unsigned long) __RTC_NUMBER(long long) __RTC_NUMBER(unsigned long long)
__RTC_NUMBER(float) __RTC_NUMBER(double)
}

namespace std {
#define __RTC_UNARY(__f) \
    using ::__f; using ::__f##f; \
    template <class __T> __device__ typename __rtc::number<__T>::type __f(__T __x) { return ::__f(double(__x)); }
#define __RTC_BINARY(__f) \
    using ::__f; using ::__f##f; \
    template <class __T, class __U> __device__ typename __rtc::number<__T>::type \
    __f(__T __x, __U __y, typename __rtc::number<__U>::type* = 0) { return ::__f(double(__x), double(__y)); }
#define __RTC_OTHER(__f) using ::__f; using ::__f##f;
__RTC_UNARY(acos) __RTC_UNARY(acosh) __RTC_UNARY(asin) __RTC_UNARY(asinh) __RTC_UNARY(atan)
__RTC_UNARY(atanh) __RTC_UNARY(cbrt) __RTC_UNARY(ceil) __RTC_UNARY(cos) __RTC_UNARY(cosh) __RTC_UNARY(erf)
__RTC_UNARY(erfc) __RTC_UNARY(exp) __RTC_UNARY(exp2) __RTC_UNARY(expm1) __RTC_UNARY(fabs) __RTC_UNARY(floor)
__RTC_UNARY(lgamma) __RTC_UNARY(log) __RTC_UNARY(log10) __RTC_UNARY(log1p) __RTC_UNARY(log2)
__RTC_UNARY(logb) __RTC_UNARY(nearbyint) __RTC_UNARY(rint) __RTC_UNARY(round) __RTC_UNARY(sin)
__RTC_UNARY(sinh) __RTC_UNARY(sqrt) __RTC_UNARY(tan) __RTC_UNARY(tanh) __RTC_UNARY(tgamma)
__RTC_UNARY(trunc)
__RTC_BINARY(atan2) __RTC_BINARY(copysign) __RTC_BINARY(fdim) __RTC_BINARY(fmax) __RTC_BINARY(fmin)
__RTC_BINARY(fmod) __RTC_BINARY(hypot) __RTC_BINARY(nextafter) __RTC_BINARY(pow) __RTC_BINARY(remainder)
__RTC_OTHER(fma) __RTC_OTHER(frexp) __RTC_OTHER(ilogb) __RTC_OTHER(ldexp) __RTC_OTHER(llrint)
__RTC_OTHER(llround) __RTC_OTHER(lrint) __RTC_OTHER(lround) __RTC_OTHER(modf) __RTC_OTHER(nan)
__RTC_OTHER(remquo) __RTC_OTHER(scalbln) __RTC_OTHER(scalbn)
using ::abs; using ::isfinite; using ::isinf; using ::isnan; using ::signbit; using ::float_t;
using ::double_t; using ::size_t;

template <class __T> __device__ int fpclassify(__T __x) {
    const double __least_normal = sizeof(__T) == 4 ? 1.17549435e-38F : 2.2250738585072014e-308;
    return __x != __x ? FP_NAN : __x == 0 ? FP_ZERO : ::isinf(double(__x)) ? FP_INFINITE
        : ::fabs(double(__x)) < __least_normal ? FP_SUBNORMAL : FP_NORMAL;
}
template <class __T> __device__ bool isnormal(__T __x) { return fpclassify(__x) == FP_NORMAL; }
}
using std::fpclassify;
using std::isnormal;
#endif
