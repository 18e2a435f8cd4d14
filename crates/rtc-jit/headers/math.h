#ifndef __RTC_MATH_H
#define __RTC_MATH_H
// NVRTC declares the functions itself, for float and double.
#include <rtc/math_overloads.h>
#define INFINITY __INFINITY__
#define NAN __NAN__
#define HUGE_VALF __INFINITY__
#define HUGE_VAL ((double)__INFINITY__)
#define MAXFLOAT __FLT_MAX__
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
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
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
typedef float float_t;
typedef double double_t;

#define __RTC_MATH(__f) using __rtc::__f; namespace std { using ::__f; using ::__f##f; }
__RTC_MATH(ceil) __RTC_MATH(exp) __RTC_MATH(floor) __RTC_MATH(log) __RTC_MATH(log2) __RTC_MATH(sqrt)
__RTC_MATH(atan2) __RTC_MATH(copysign) __RTC_MATH(fdim) __RTC_MATH(fmax) __RTC_MATH(fmin) __RTC_MATH(fmod)
__RTC_MATH(hypot) __RTC_MATH(nextafter) __RTC_MATH(remainder) __RTC_MATH(fma) __RTC_MATH(remquo)
#define __RTC_OWN_MATH(__f) using __rtc::__f; namespace std { using __rtc::__f; }
__RTC_OWN_MATH(pow) __RTC_OWN_MATH(isfinite) __RTC_OWN_MATH(isinf) __RTC_OWN_MATH(isnan)
__RTC_OWN_MATH(signbit) __RTC_OWN_MATH(fpclassify) __RTC_OWN_MATH(isnormal)
namespace std {
#define __RTC_RARE_MATH(__f) using ::__f; using ::__f##f;
__RTC_RARE_MATH(acos) __RTC_RARE_MATH(acosh) __RTC_RARE_MATH(asin) __RTC_RARE_MATH(asinh)
__RTC_RARE_MATH(atan) __RTC_RARE_MATH(atanh) __RTC_RARE_MATH(cbrt) __RTC_RARE_MATH(cos) __RTC_RARE_MATH(cosh)
__RTC_RARE_MATH(erf) __RTC_RARE_MATH(erfc) __RTC_RARE_MATH(exp2) __RTC_RARE_MATH(expm1) __RTC_RARE_MATH(fabs)
__RTC_RARE_MATH(lgamma) __RTC_RARE_MATH(log10) __RTC_RARE_MATH(log1p) __RTC_RARE_MATH(logb)
__RTC_RARE_MATH(nearbyint) __RTC_RARE_MATH(rint) __RTC_RARE_MATH(round) __RTC_RARE_MATH(sin)
__RTC_RARE_MATH(sinh) __RTC_RARE_MATH(tan) __RTC_RARE_MATH(tanh) __RTC_RARE_MATH(tgamma)
__RTC_RARE_MATH(trunc) __RTC_RARE_MATH(ilogb) __RTC_RARE_MATH(lrint) __RTC_RARE_MATH(lround)
__RTC_RARE_MATH(llrint) __RTC_RARE_MATH(llround) __RTC_RARE_MATH(ldexp) __RTC_RARE_MATH(scalbn)
__RTC_RARE_MATH(scalbln) __RTC_RARE_MATH(frexp)
using ::abs; using ::modf; using ::modff; using ::nan; using ::nanf; using ::powf; using ::float_t;
using ::double_t; using ::size_t;
}
#endif
