// Multiply-add. Built with F32 or F64 defined; the host puts any FP_CONTRACT pragma before this file.

#if defined(F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

kernel void multiply_add(global const real *a, global const real *b, global const real *c, global real *out) {
    size_t i = get_global_id(0);
    out[i] = a[i] * b[i] + c[i];
}

kernel void fused(global const real *a, global const real *b, global const real *c, global real *out) {
    size_t i = get_global_id(0);
    out[i] = fma(a[i], b[i], c[i]);
}
