// Conversions. Built with BASE, F64 or BF16 defined.

#define CONVERT(name, from, to, function) \
    KERNEL name(const from *x, to *out) { out[INDEX] = function(x[INDEX]); }

#if defined(BASE)
CVT(truncate_to_f16, "cvt.rz.f16.f32", bits16, "h", float, "f")
CONVERT(f16_to_f32_even, bits16, float, widen_f16)
CONVERT(f32_to_f16_even, float, bits16, round_to_f16)
CONVERT(f32_to_f16_zero, float, bits16, truncate_to_f16)
CONVERT(f32_to_i32_even, float, int, __float2int_rn)
CONVERT(f32_to_i32_zero, float, int, __float2int_rz)
CONVERT(i32_to_f32_even, int, float, __int2float_rn)
#elif defined(F64)
CVT(round_double_to_f16, "cvt.rn.f16.f64", bits16, "h", double, "d")
CONVERT(f64_to_f32_even, double, float, __double2float_rn)
CONVERT(f64_to_f16_even, double, bits16, round_double_to_f16)
#elif defined(BF16)
CVT(round_to_bf16, "cvt.rn.bf16.f32", bits16, "h", float, "f")
CONVERT(f32_to_bf16_even, float, bits16, round_to_bf16)
#endif
