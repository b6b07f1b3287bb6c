/* Uploads ordinary memory at close to the pinned rate. Threads copy it, chunk by chunk, into small
 * pinned buffers, and each fills one buffer while its other one is on the link.
 *
 *     nvcc -O2 -std=c++17 staged.cu -o staged && ./staged [THREADS [CHUNK_KIB]]
 *
 * `bwtest --access=staged --json` gives the threads and the chunk that suit a host.
 */
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

static void check(cudaError_t code) {
    if (code == cudaSuccess)
        return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(code));
    exit(1);
}

/* Stores that pass the cache spare the read of each destination line, and reading four pages at
 * once keeps more loads in flight. `to` is 16-byte aligned. */
static void copy_past_cache(char *to, const char *from, size_t bytes) {
    size_t done = 0;
#ifdef __x86_64__
    for (; done + 16384 <= bytes; done += 16384)
        for (size_t line = done; line < done + 4096; line += 64)
            for (size_t page = line; page < done + 16384; page += 4096)
                for (size_t at = page; at < page + 64; at += 16)
                    _mm_stream_si128((__m128i *)(to + at),
                                     _mm_loadu_si128((const __m128i *)(from + at)));
    _mm_sfence();
#endif
    memcpy(to + done, from + done, bytes - done);
}

class Uploader {
  public:
    Uploader(unsigned threads, size_t chunk_bytes) : chunk_bytes(chunk_bytes) {
        check(cudaGetDevice(&device));
        for (unsigned i = 0; i < threads; i++)
            workers.emplace_back(&Uploader::serve, this);
    }

    ~Uploader() {
        upload(nullptr, nullptr, 0);
        for (std::thread &worker : workers)
            worker.join();
    }

    /* Returns when the data is on the card. */
    void upload(char *device_memory, const char *host_memory, size_t count) {
        std::unique_lock<std::mutex> held(lock);
        to = device_memory, from = host_memory, bytes = count, claimed = 0;
        busy = workers.size();
        job++;
        changed.notify_all();
        changed.wait(held, [&] { return busy == 0; });
    }

  private:
    void serve() {
        char *buffers[2];
        cudaStream_t streams[2];
        check(cudaSetDevice(device));
        for (int i = 0; i < 2; i++) {
            check(cudaMallocHost(&buffers[i], chunk_bytes));
            check(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
        }
        std::unique_lock<std::mutex> held(lock);
        for (size_t done = 0; done == 0 || to; done++) {
            changed.wait(held, [&] { return job > done; });
            held.unlock();
            pump(buffers, streams);
            held.lock();
            if (--busy == 0)
                changed.notify_all();
        }
        for (int i = 0; i < 2; i++) {
            check(cudaStreamDestroy(streams[i]));
            check(cudaFreeHost(buffers[i]));
        }
    }

    void pump(char *buffers[2], cudaStream_t streams[2]) {
        for (size_t i = 0, at; (at = claimed.fetch_add(chunk_bytes)) < bytes; i ^= 1) {
            size_t count = std::min(chunk_bytes, bytes - at);
            check(cudaStreamSynchronize(streams[i])); /* its last chunk has left the buffer */
            copy_past_cache(buffers[i], from + at, count);
            check(cudaMemcpyAsync(to + at, buffers[i], count, cudaMemcpyHostToDevice, streams[i]));
        }
        for (int i = 0; i < 2; i++)
            check(cudaStreamSynchronize(streams[i]));
    }

    const size_t chunk_bytes;
    int device = 0;
    std::vector<std::thread> workers;
    std::mutex lock;
    std::condition_variable changed;
    size_t job = 0, busy = 0, bytes = 0;
    char *to = nullptr;
    const char *from = nullptr;
    std::atomic<size_t> claimed{0};
};

int main(int argc, char **argv) {
    const size_t bytes = 256 << 20;
    int threads = argc > 1 ? atoi(argv[1])
                           : (int)std::clamp(std::thread::hardware_concurrency() * 7 / 8, 1U, 16U);
    int chunk_kib = argc > 2 ? atoi(argv[2]) : 2048;
    if (threads < 1 || chunk_kib < 1) {
        fprintf(stderr, "usage: %s [THREADS [CHUNK_KIB]]\n", argv[0]);
        return 2;
    }
    std::vector<size_t> data(bytes / sizeof(size_t)), back(data.size());
    for (size_t i = 0; i < data.size(); i++)
        data[i] = i * 0x9E3779B97F4A7C15 + 1;
    char *on_card;
    check(cudaMalloc(&on_card, bytes));

    Uploader uploader(threads, (size_t)chunk_kib << 10);
    std::vector<double> seconds;
    for (int sample = 0; sample < 11; sample++) {
        check(cudaMemset(on_card, 0, bytes));
        check(cudaDeviceSynchronize());
        auto began = std::chrono::steady_clock::now();
        uploader.upload(on_card, (const char *)data.data(), bytes);
        seconds.push_back(
            std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
        check(cudaMemcpy(back.data(), on_card, bytes, cudaMemcpyDeviceToHost));
        if (back != data) {
            fputs("the data is wrong\n", stderr);
            return 1;
        }
    }
    std::sort(seconds.begin(), seconds.end());
    printf("%.1f GB/s, verified\n", bytes / seconds[seconds.size() / 2] / 1e9);
    check(cudaFree(on_card));
}
