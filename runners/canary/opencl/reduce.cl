// Reductions. Built with SUBGROUP or WORKGROUP defined. The device chooses which items share a
// sub-group, so each item writes three numbers: its group within the work-group, its lane, its result.

#define WRITE(group, lane, result) \
    out[3 * i] = group; \
    out[3 * i + 1] = lane; \
    out[3 * i + 2] = result;

#if defined(SUBGROUP)
#if defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

#define REDUCE(name, type, function) \
    kernel void name(global const type *x, global type *out) { \
        size_t i = get_global_id(0); \
        WRITE(get_sub_group_id(), get_sub_group_local_id(), function(x[i])) \
    }

REDUCE(sum_i32, int, sub_group_reduce_add)
REDUCE(sum_f32, float, sub_group_reduce_add)
REDUCE(max_i32, int, sub_group_reduce_max)
REDUCE(prefix_sum_i32, int, sub_group_scan_inclusive_add)

#elif defined(WORKGROUP)
kernel void sum_i32(global const int *x, global int *out) {
    local int partial[GROUP];
    size_t i = get_global_id(0), lane = get_local_id(0);
    partial[lane] = x[i];
    for (size_t stride = GROUP / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < stride) partial[lane] += partial[lane + stride];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    WRITE(0, lane, partial[0])
}
#endif
