/* Uploads thousands of small pieces from random places with one kernel, which reads pinned host
 * memory in place. A cudaMemcpyAsync for each would cost microseconds apiece.
 *
 *     nvcc -O2 -std=c++17 gather.cu -o gather && ./gather
 */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

static void check(cudaError_t code) {
    if (code == cudaSuccess)
        return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(code));
    exit(1);
}

struct Route {
    unsigned to, from; /* slots */
};

/* Each thread moves 16 bytes at a time, and neighbours move neighbouring bytes, so that the link
 * sees whole packets. With the two buffers swapped, it downloads. */
__global__ void gather(uint4 *to, const uint4 *from, const Route *routes, unsigned pieces,
                       unsigned elements) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < pieces * elements;
         i += gridDim.x * blockDim.x) {
        Route route = routes[i / elements];
        to[(size_t)route.to * elements + i % elements] =
            from[(size_t)route.from * elements + i % elements];
    }
}

int main() {
    const unsigned pieces = 4096, piece_bytes = 4096, host_slots = 4 * pieces;
    const size_t card_bytes = (size_t)pieces * piece_bytes;
    char *on_host, *on_card;
    Route *routes; /* pinned too: reading it in place is quicker than a copy ahead of the kernel */
    int units;
    check(cudaDeviceGetAttribute(&units, cudaDevAttrMultiProcessorCount, 0));
    check(cudaMallocHost(&on_host, (size_t)host_slots * piece_bytes));
    check(cudaMallocHost(&routes, pieces * sizeof(Route)));
    check(cudaMalloc(&on_card, card_bytes));

    std::mt19937 random(1);
    std::generate_n((unsigned *)on_host, (size_t)host_slots * piece_bytes / 4, std::ref(random));
    std::vector<unsigned> from(host_slots), to(pieces);
    std::iota(from.begin(), from.end(), 0);
    std::iota(to.begin(), to.end(), 0);
    std::vector<char> back(card_bytes);
    std::vector<double> seconds;
    for (int sample = 0; sample < 21; sample++) {
        std::shuffle(from.begin(), from.end(), random);
        std::shuffle(to.begin(), to.end(), random);
        check(cudaMemset(on_card, 0, card_bytes));
        check(cudaDeviceSynchronize());

        auto began = std::chrono::steady_clock::now();
        for (unsigned i = 0; i < pieces; i++)
            routes[i] = {to[i], from[i]};
        /* Two blocks for each multiprocessor fill the link, and leave room for other kernels. */
        gather<<<2 * units, 256>>>((uint4 *)on_card, (const uint4 *)on_host, routes, pieces,
                                   piece_bytes / 16);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
        seconds.push_back(
            std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());

        check(cudaMemcpy(back.data(), on_card, card_bytes, cudaMemcpyDeviceToHost));
        for (unsigned i = 0; i < pieces; i++) {
            if (memcmp(&back[(size_t)to[i] * piece_bytes], on_host + (size_t)from[i] * piece_bytes,
                       piece_bytes) != 0) {
                fputs("the data is wrong\n", stderr);
                return 1;
            }
        }
    }
    std::sort(seconds.begin(), seconds.end());
    printf("%.1f GB/s, verified\n", card_bytes / seconds[seconds.size() / 2] / 1e9);
    check(cudaFree(on_card));
    check(cudaFreeHost(routes));
    check(cudaFreeHost(on_host));
}
