// Conversions. Built with BASE or F64 defined.

#define CONVERT(name, from, to, statement) \
    kernel void name(global const from *x, global to *out) { \
        size_t i = get_global_id(0); \
        statement; \
    }

#if defined(BASE)
CONVERT(f16_to_f32_even, half, float, out[i] = vload_half(i, x))
CONVERT(f32_to_f16_even, float, half, vstore_half_rte(x[i], i, out))
CONVERT(f32_to_f16_zero, float, half, vstore_half_rtz(x[i], i, out))
CONVERT(f32_to_i32_even, float, int, out[i] = convert_int_sat_rte(x[i]))
CONVERT(f32_to_i32_zero, float, int, out[i] = convert_int_sat_rtz(x[i]))
CONVERT(i32_to_f32_even, int, float, out[i] = convert_float_rte(x[i]))
#elif defined(F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
CONVERT(f64_to_f32_even, double, float, out[i] = convert_float_rte(x[i]))
CONVERT(f64_to_f16_even, double, half, vstore_half_rte(x[i], i, out))
#endif
