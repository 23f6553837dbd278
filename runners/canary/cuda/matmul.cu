// The product of two row-major matrices of GROUP by GROUP. Built with F32, F16 or BF16 defined.

#if defined(F32)
#define TILE 8

// A block computes one 8 by 8 tile.
KERNEL tiled_f32(const float *a, const float *b, float *out) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int y = threadIdx.x / TILE, x = threadIdx.x % TILE;
    int row = blockIdx.x / (GROUP / TILE) * TILE + y, column = blockIdx.x % (GROUP / TILE) * TILE + x;
    float sum = 0.0f;
    for (int start = 0; start < GROUP; start += TILE) {
        left[y][x] = a[row * GROUP + start + x];
        right[y][x] = b[(start + y) * GROUP + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * GROUP + column] = sum;
}

#else
#if defined(F16)
#define NAME tensor_core_f16
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
#elif defined(BF16)
#define NAME tensor_core_bf16
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32"
#endif

__device__ inline unsigned pair(const bits16 *first, int stride) { return first[0] | (unsigned)first[stride] << 16; }

// A warp computes one 16 by 8 tile. Each lane holds two neighbouring columns of two rows that are 8 apart.
KERNEL NAME(const bits16 *a, const bits16 *b, float *out) {
    int tile = INDEX / 32, quad = threadIdx.x % 32 / 4, offset = threadIdx.x % 4 * 2;
    int row = tile / (GROUP / 8) * 16 + quad, column = tile % (GROUP / 8) * 8;
    float sum[4] = {};
    for (int k = offset; k < GROUP; k += 8) {
        asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                     : "r"(pair(a + row * GROUP + k, 1)), "r"(pair(a + (row + 8) * GROUP + k, 1)),
                       "r"(pair(b + k * GROUP + column + quad, GROUP)));
    }
    for (int i = 0; i < 4; i++) out[(row + i / 2 * 8) * GROUP + column + offset + i % 2] = sum[i];
}
#endif
