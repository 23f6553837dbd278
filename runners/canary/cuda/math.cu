// Elementary functions. Built once each with F16, F16_VIA_F32, F32 and F64 defined.

#if defined(F16_VIA_F32)
typedef bits16 stored;
#define LOAD(p) widen_f16(p[INDEX])
#define STORE(p, value) p[INDEX] = round_to_f16(value)
#else
#define LOAD(p) p[INDEX]
#define STORE(p, value) p[INDEX] = value
#endif

#if defined(F16)
#include <cuda_fp16.h>
typedef __half stored;
#define NAMED(name) h##name
#define hdivide __hdiv
#elif defined(F64)
typedef double stored;
#define NAMED(name) name
#define divide(x, y) ((x) / (y))
#else
#if defined(F32)
typedef float stored;
#endif
#define NAMED(name) name##f
#define dividef(x, y) ((x) / (y))
#endif

#define UNARY(name) \
    KERNEL check_##name(const stored *x, stored *out) { STORE(out, NAMED(name)(LOAD(x))); }
#define BINARY(name) \
    KERNEL check_##name(const stored *x, const stored *y, stored *out) { STORE(out, NAMED(name)(LOAD(x), LOAD(y))); }

UNARY(exp)
UNARY(exp2)
UNARY(exp10)
UNARY(log)
UNARY(log2)
UNARY(log10)
UNARY(sin)
UNARY(cos)
UNARY(rsqrt)
UNARY(sqrt)
BINARY(divide)

#if !defined(F16) || __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
UNARY(tanh)
#endif

#if !defined(F16)
UNARY(expm1)
UNARY(log1p)
UNARY(tan)
UNARY(asin)
UNARY(acos)
UNARY(atan)
UNARY(sinh)
UNARY(cosh)
UNARY(erf)
UNARY(erfc)
UNARY(cbrt)
BINARY(pow)
BINARY(atan2)
#endif
