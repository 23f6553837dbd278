// Symmetric int8 quantisation: divide by the scale, round to even, saturate.

#define QUANTISE(from, stored, load) \
    kernel void from_##from(global const stored *x, global const float *scale, global char *out) { \
        size_t i = get_global_id(0); \
        out[i] = (char)clamp(rint(load / scale[i]), -128.0f, 127.0f); \
    }

QUANTISE(f16, half, vload_half(i, x))
QUANTISE(bf16, ushort, as_float((uint)x[i] << 16))
QUANTISE(f32, float, x[i])
