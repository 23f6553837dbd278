// Histograms of GROUP bins that start at zero. Built with BASE or I64 defined.

#define ATOMIC(name, type, function) \
    KERNEL name(const int *bin, const type *x, type *out) { function(out + bin[INDEX], x[INDEX]); }

#if defined(BASE)
ATOMIC(add_global_i32, int, atomicAdd)
ATOMIC(max_global_i32, int, atomicMax)
ATOMIC(add_global_f32, float, atomicAdd)

KERNEL add_local_i32(const int *bin, const int *x, int *out) {
    __shared__ int partial[GROUP];
    partial[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(partial + bin[INDEX], x[INDEX]);
    __syncthreads();
    atomicAdd(out + threadIdx.x, partial[threadIdx.x]);
}

#elif defined(I64)
ATOMIC(add_global_i64, unsigned long long, atomicAdd)
#endif
