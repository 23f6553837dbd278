// Eight small kernels under Google Benchmark, timed with CUDA events. `speed.sh` makes commits that change STEPS.
#include <benchmark/benchmark.h>

constexpr int STEPS = 200;
constexpr int N = 1 << 24, BLOCK = 256, SIDE = 1024;

#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

__global__ void empty(const float *, float *) {}
__global__ void scale(const float *x, float *y) { INDEX; y[i] = 1.5f * x[i] + y[i]; }
__global__ void sigmoid(const float *x, float *y) { INDEX; y[i] = 1.0f / (1.0f + expf(-x[i])); }
__global__ void blur(const float *x, float *y) { INDEX; y[i] = (x[(i + N - 1) % N] + x[i] + x[(i + 1) % N]) / 3.0f; }
__global__ void scatter(const float *x, float *y) { INDEX; y[(i * 33u) % N] = x[i]; }

__global__ void logistic_map(const float *x, float *y) {
    INDEX;
    float value = x[i] + 0.3f;
    for (int step = 0; step < STEPS; ++step) value = 3.7f * value * (1.0f - value);
    y[i] = value;
}

__global__ void block_sum(const float *x, float *y) {
    INDEX;
    __shared__ float sums[BLOCK];
    sums[threadIdx.x] = x[i];
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) y[blockIdx.x] = sums[0];
}

__global__ void matmul(const float *x, float *y) {
    INDEX;
    float sum = 0.0f;
    for (int k = 0; k < SIDE; ++k) sum += x[i / SIDE * SIDE + k] * x[k * SIDE + i % SIDE];
    y[i] = sum;
}

static void run(benchmark::State &state, void (*kernel)(const float *, float *), int threads) {
    static float *x = nullptr, *y = nullptr;
    if (!x) {
        cudaMalloc(&x, N * sizeof(float));
        cudaMalloc(&y, N * sizeof(float));
        cudaMemset(x, 0, N * sizeof(float));
    }
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    kernel<<<threads / BLOCK, BLOCK>>>(x, y);
    for (auto _ : state) {
        cudaEventRecord(start);
        kernel<<<threads / BLOCK, BLOCK>>>(x, y);
        cudaEventRecord(stop);
        float milliseconds = 0.0f;
        if (cudaEventSynchronize(stop) != cudaSuccess) {
            state.SkipWithError(cudaGetErrorString(cudaGetLastError()));
            break;
        }
        cudaEventElapsedTime(&milliseconds, start, stop);
        state.SetIterationTime(milliseconds / 1e3);
    }
}

#define TIME(kernel, threads) \
    benchmark::RegisterBenchmark(#kernel, run, kernel, threads)->UseManualTime()->Iterations(25)->Repetitions(3)

int main(int argc, char **argv) {
    TIME(empty, BLOCK);
    TIME(scale, N);
    TIME(sigmoid, N);
    TIME(blur, N);
    TIME(scatter, N);
    TIME(logistic_map, N);
    TIME(block_sum, N);
    TIME(matmul, SIDE * SIDE);
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
