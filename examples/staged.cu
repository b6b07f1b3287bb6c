/* Uploads ordinary memory at close to the pinned bandwidth. Threads copy it into a ring of four
 * pinned chunks, all working on one chunk while the ones before it are on the link.
 *
 *     nvcc -O2 -std=c++17 staged.cu -o staged && ./staged [THREADS [CHUNK_KIB]]
 *
 * `bwtest --access=staged --json` gives the threads and the chunk that suit a host.
 */
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

static void check(cudaError_t code) {
    if (code == cudaSuccess)
        return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(code));
    exit(1);
}

class Uploader {
  public:
    static constexpr size_t grain_bytes = 64 << 10; /* what a thread copies at a time */

    /* The chunk is a whole number of grains. */
    Uploader(unsigned threads, size_t chunk_bytes) : chunk_bytes(chunk_bytes) {
        check(cudaGetDevice(&device));
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        for (Place &place : ring) {
            check(cudaMallocHost(&place.memory, chunk_bytes));
            check(cudaEventCreateWithFlags(&place.sent, cudaEventDisableTiming));
        }
        for (unsigned i = 1; i < threads; i++)
            helpers.emplace_back(&Uploader::serve, this);
    }

    ~Uploader() {
        upload(nullptr, nullptr, 0);
        for (std::thread &helper : helpers)
            helper.join();
        for (Place &place : ring) {
            check(cudaEventDestroy(place.sent));
            check(cudaFreeHost(place.memory));
        }
        check(cudaStreamDestroy(stream));
    }

    /* Returns when the data is on the GPU. */
    void upload(char *device_memory, const char *host_memory, size_t count) {
        std::unique_lock<std::mutex> held(lock);
        to = device_memory, from = host_memory, bytes = count, claimed = 0;
        for (Place &place : ring)
            place.opened = place.closed = 0;
        busy = helpers.size();
        job++;
        held.unlock();
        begun.notify_all();
        pump();
        while (busy)
            std::this_thread::yield();
        check(cudaStreamSynchronize(stream));
    }

  private:
    struct Place {
        char *memory;
        cudaEvent_t sent;
        /* How many of its chunks the link has left to the threads, and they in turn to the link. */
        std::atomic<size_t> opened, closed;
        std::atomic<size_t> copied; /* bytes of the open chunk */
    };

    void serve() {
        check(cudaSetDevice(device));
        bool last = false;
        for (size_t done = 0; !last; done++) {
            std::unique_lock<std::mutex> held(lock);
            begun.wait(held, [&] { return job > done; });
            held.unlock();
            last = !to;
            pump();
            busy--;
        }
    }

    /* Whoever takes a chunk's first grain waits for its place, and whoever ends its last sends it.
     */
    void pump() {
        for (size_t at; (at = claimed.fetch_add(grain_bytes)) < bytes;) {
            size_t chunk = at / chunk_bytes, start = chunk * chunk_bytes, lap = chunk / ring.size();
            size_t whole = std::min(chunk_bytes, bytes - start),
                   count = std::min(grain_bytes, bytes - at);
            Place &place = ring[chunk % ring.size()];
            if (at == start) {
                while (place.closed < lap)
                    std::this_thread::yield();
                check(cudaEventSynchronize(place.sent));
                place.copied = 0;
                place.opened++;
            }
            while (place.opened <= lap)
                std::this_thread::yield();
            memcpy(place.memory + (at - start), from + at, count);
            if ((place.copied += count) == whole) {
                check(cudaMemcpyAsync(to + start, place.memory, whole, cudaMemcpyHostToDevice,
                                      stream));
                check(cudaEventRecord(place.sent, stream));
                place.closed++;
            }
        }
    }

    const size_t chunk_bytes;
    int device = 0;
    cudaStream_t stream;
    std::array<Place, 4> ring;
    std::vector<std::thread> helpers;
    std::mutex lock;
    std::condition_variable begun;
    size_t job = 0, bytes = 0;
    char *to = nullptr;
    const char *from = nullptr;
    std::atomic<size_t> claimed{0}, busy{0};
};

__host__ __device__ static size_t word_at(size_t index) {
    return index * 0x9E3779B97F4A7C15 + 1;
}

/* Counts the right words, and overwrites them for the next upload. */
__global__ void count_right(size_t *words, size_t count, unsigned *right) {
    unsigned found = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        found += words[i] == word_at(i);
        words[i] = ~word_at(i);
    }
    atomicAdd(right, found);
}

int main(int argc, char **argv) {
    const size_t bytes = 256 << 20;
    int threads =
        argc > 1 ? atoi(argv[1]) : (int)std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
    int chunk_kib = argc > 2 ? atoi(argv[2]) : 8192;
    if (threads < 1 || chunk_kib < 64 || chunk_kib % 64) {
        fprintf(stderr, "usage: %s [THREADS [CHUNK_KIB, a multiple of 64]]\n", argv[0]);
        return 2;
    }
    std::vector<size_t> data(bytes / sizeof(size_t));
    for (size_t i = 0; i < data.size(); i++)
        data[i] = word_at(i);
    char *on_card;
    unsigned *right_on_card, right;
    check(cudaMalloc(&on_card, bytes));
    check(cudaMalloc(&right_on_card, sizeof right));
    check(cudaMemset(on_card, 0, bytes));

    Uploader uploader(threads, (size_t)chunk_kib << 10);
    std::vector<double> seconds;
    for (int sample = 0; sample < 21; sample++) {
        check(cudaMemset(right_on_card, 0, sizeof right));
        check(cudaDeviceSynchronize());
        auto began = std::chrono::steady_clock::now();
        uploader.upload(on_card, (const char *)data.data(), bytes);
        seconds.push_back(
            std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
        count_right<<<1024, 256>>>((size_t *)on_card, data.size(), right_on_card);
        check(cudaGetLastError());
        check(cudaMemcpy(&right, right_on_card, sizeof right, cudaMemcpyDeviceToHost));
        if (right != data.size()) {
            fputs("the data is wrong\n", stderr);
            return 1;
        }
    }
    std::sort(seconds.begin(), seconds.end());
    printf("%.1f GB/s, verified\n", bytes / seconds[seconds.size() / 2] / 1e9);
    check(cudaFree(right_on_card));
    check(cudaFree(on_card));
}
