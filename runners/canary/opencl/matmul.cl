// The product of two row-major matrices of GROUP by GROUP. A work-group computes one 8 by 8 tile.

#define TILE 8

kernel void tiled_f32(global const float *a, global const float *b, global float *out) {
    local float left[TILE][TILE], right[TILE][TILE];
    int y = get_local_id(0) / TILE, x = get_local_id(0) % TILE;
    int row = get_group_id(0) / (GROUP / TILE) * TILE + y, column = get_group_id(0) % (GROUP / TILE) * TILE + x;
    float sum = 0.0f;
    for (int start = 0; start < GROUP; start += TILE) {
        left[y][x] = a[row * GROUP + start + x];
        right[y][x] = b[(start + y) * GROUP + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * GROUP + column] = sum;
}
