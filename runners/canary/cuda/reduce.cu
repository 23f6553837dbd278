// Reductions. Built with SUBGROUP or WORKGROUP defined. Each thread writes three numbers: its group
// within the block, its lane, its result.

#define WRITE(group, lane, result) \
    out[3 * INDEX] = group; \
    out[3 * INDEX + 1] = lane; \
    out[3 * INDEX + 2] = result;

#if defined(SUBGROUP)
#define ALL_LANES 0xffffffffu
#define REDUCE(name, type, shuffle, combined) \
    KERNEL name(const type *x, type *out) { \
        int lane = threadIdx.x % warpSize; \
        type own = x[INDEX]; \
        for (int distance = 1; distance < warpSize; distance *= 2) { \
            type other = shuffle(ALL_LANES, own, distance); \
            own = combined; \
        } \
        WRITE(threadIdx.x / warpSize, lane, own) \
    }

REDUCE(sum_i32, int, __shfl_xor_sync, own + other)
REDUCE(sum_f32, float, __shfl_xor_sync, own + other)
REDUCE(max_i32, int, __shfl_xor_sync, max(own, other))
REDUCE(prefix_sum_i32, int, __shfl_up_sync, lane >= distance ? own + other : own)

#elif defined(WORKGROUP)
KERNEL sum_i32(const int *x, int *out) {
    __shared__ int partial[GROUP];
    int lane = threadIdx.x;
    partial[lane] = x[INDEX];
    for (int stride = GROUP / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (lane < stride) partial[lane] += partial[lane + stride];
    }
    __syncthreads();
    WRITE(0, lane, partial[0])
}
#endif
