// Histograms of GROUP bins that start at zero. Built with BASE or I64 defined.

#define ATOMIC(name, type, function) \
    kernel void name(global const int *bin, global const type *x, volatile global type *out) { \
        size_t i = get_global_id(0); \
        function(out + bin[i], x[i]); \
    }

#if defined(BASE)
// OpenCL has no atomic float addition of its own.
void add_float(volatile global float *sum, float x) {
    volatile global int *bits = (volatile global int *)sum;
    int assumed, seen = 0;
    do {
        assumed = seen;
        seen = atomic_cmpxchg(bits, assumed, as_int(as_float(assumed) + x));
    } while (seen != assumed);
}

ATOMIC(add_global_i32, int, atomic_add)
ATOMIC(max_global_i32, int, atomic_max)
ATOMIC(add_global_f32, float, add_float)

kernel void add_local_i32(global const int *bin, global const int *x, volatile global int *out) {
    local int partial[GROUP];
    size_t i = get_global_id(0), lane = get_local_id(0);
    partial[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(partial + bin[i], x[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(out + lane, partial[lane]);
}

#elif defined(I64)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
ATOMIC(add_global_i64, long, atom_add)
#endif
