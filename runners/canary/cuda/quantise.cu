// Symmetric int8 quantisation: divide by the scale, round to even, saturate.

#define QUANTISE(from, stored, load) \
    KERNEL from_##from(const stored *x, const float *scale, signed char *out) { \
        out[INDEX] = (signed char)fminf(fmaxf(rintf(load / scale[INDEX]), -128.0f), 127.0f); \
    }

QUANTISE(f16, bits16, widen_f16(x[INDEX]))
QUANTISE(bf16, bits16, __uint_as_float((unsigned)x[INDEX] << 16))
QUANTISE(f32, float, x[INDEX])
