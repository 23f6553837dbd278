// Elementary functions. Built once each with F16, F16_VIA_F32, F32 and F64 defined.

#if defined(F16_VIA_F32)
// Loading and storing half needs no extension.
typedef half stored;
#define LOAD(p) vload_half(get_global_id(0), p)
#define STORE(p, value) vstore_half_rte(value, get_global_id(0), p)
#else
#if defined(F16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half stored;
#elif defined(F32)
typedef float stored;
#elif defined(F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double stored;
#endif
#define LOAD(p) p[get_global_id(0)]
#define STORE(p, value) p[get_global_id(0)] = value
#endif

#define UNARY(name) \
    kernel void check_##name(global const stored *x, global stored *out) { STORE(out, name(LOAD(x))); }
#define BINARY(name) \
    kernel void check_##name(global const stored *x, global const stored *y, global stored *out) { \
        STORE(out, name(LOAD(x), LOAD(y))); \
    }
#define divide(x, y) ((x) / (y))

UNARY(exp)
UNARY(exp2)
UNARY(exp10)
UNARY(expm1)
UNARY(log)
UNARY(log2)
UNARY(log10)
UNARY(log1p)
UNARY(sin)
UNARY(cos)
UNARY(tan)
UNARY(asin)
UNARY(acos)
UNARY(atan)
UNARY(sinh)
UNARY(cosh)
UNARY(tanh)
UNARY(erf)
UNARY(erfc)
UNARY(cbrt)
UNARY(rsqrt)
UNARY(sqrt)
BINARY(divide)
BINARY(pow)
BINARY(atan2)
