// Multiply-add. Built with F32 or F64 defined; the host sets --fmad.

#if defined(F64)
typedef double real;
#else
typedef float real;
#endif

KERNEL multiply_add(const real *a, const real *b, const real *c, real *out) {
    out[INDEX] = a[INDEX] * b[INDEX] + c[INDEX];
}

KERNEL fused(const real *a, const real *b, const real *c, real *out) {
    out[INDEX] = fma(a[INDEX], b[INDEX], c[INDEX]);
}
