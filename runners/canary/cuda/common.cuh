// Comes before every other file. It needs no toolkit header: 16-bit floats are kept as their bits.

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

typedef unsigned short bits16;

#define CVT(name, instruction, to, to_register, from, from_register) \
    __device__ inline to name(from x) { \
        to result; \
        asm(instruction " %0, %1;" : "=" to_register(result) : from_register(x)); \
        return result; \
    }

CVT(widen_f16, "cvt.f32.f16", float, "f", bits16, "h")
CVT(round_to_f16, "cvt.rn.f16.f32", bits16, "h", float, "f")
