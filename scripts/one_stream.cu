/* A program for scripts/benchmark that uploads, computes and downloads in one stream, or as fixed
 * in three. It is used as those of programs.py are. */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static void check(cudaError_t code) {
    if (code == cudaSuccess)
        return;
    fprintf(stderr, "one_stream: %s\n", cudaGetErrorString(code));
    exit(1);
}

__global__ void churn(float *values) {
    float x = values[blockIdx.x * blockDim.x + threadIdx.x];
    for (int i = 0; i < 4000; i++)
        x = x * 0.999F + 1;
    values[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

int main(int argc, char **argv) {
    const size_t bytes = 64 << 20;
    const int streams = argc > 2 && strcmp(argv[2], "fixed") == 0 ? 3 : 1;
    float *host[3], *device[3];
    cudaStream_t stream[3];
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    for (int i = 0; i < 3; i++) {
        check(cudaMallocHost(&host[i], bytes));
        check(cudaMalloc(&device[i], bytes));
        check(cudaStreamCreate(&stream[i]));
    }
    auto began = std::chrono::steady_clock::now();
    for (int turn = 0; turn < 150; turn++) {
        int i = turn % streams;
        check(cudaMemcpyAsync(device[i], host[i], bytes, cudaMemcpyDefault, stream[i])); // here
        churn<<<bytes / 4 / 256, 256, 0, stream[i]>>>(device[i]);
        check(cudaMemcpyAsync(host[i], device[i], bytes, cudaMemcpyDefault, stream[i])); // here
    }
    check(cudaDeviceSynchronize());
    printf("%f 0\n",
           std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}
