/* Loads a file onto the GPU several times faster than mmap and a copy do. Threads read chunks
 * straight into pinned memory, and each sends one chunk while it reads the next.
 *
 *     nvcc -O2 -std=c++17 load.cu -o load && ./load FILE [THREADS [CHUNK_KIB]]
 *
 * `bwtest --test=load --file=FILE` compares this with the usual ways.
 */
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>
#include <vector>

static void require(bool holds, const char *problem) {
    if (holds)
        return;
    fprintf(stderr, "load: %s\n", problem);
    _Exit(1);
}

static void check(cudaError_t code) {
    require(code == cudaSuccess, cudaGetErrorString(code));
}

static void read_fully(int file, char *memory, size_t count, size_t offset) {
    for (size_t done = 0; done < count;) {
        ssize_t got = pread(file, memory + done, count - done, offset + done);
        require(got > 0, got ? strerror(errno) : "the file shrank");
        done += got;
    }
}

/* Keep one for all of a model's files, since pinning its memory takes longer than using it. */
class Loader {
  public:
    Loader(unsigned threads, size_t chunk_bytes) : chunk_bytes(chunk_bytes), sent(2 * threads) {
        check(cudaGetDevice(&device));
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        check(cudaMallocHost(&ring, sent.size() * chunk_bytes));
        for (cudaEvent_t &event : sent)
            check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }

    ~Loader() {
        for (cudaEvent_t event : sent)
            check(cudaEventDestroy(event));
        check(cudaFreeHost(ring));
        check(cudaStreamDestroy(stream));
    }

    /* Returns when so many bytes of the file, from `offset` on, are on the GPU. */
    void load(char *device_memory, int file, size_t offset, size_t bytes) {
        std::atomic<size_t> claimed{0};
        std::vector<std::thread> threads;
        for (size_t first = 0; first < sent.size(); first += 2)
            threads.emplace_back([&, first] {
                check(cudaSetDevice(device));
                for (size_t turn = 0, at; (at = claimed.fetch_add(chunk_bytes)) < bytes; turn++) {
                    size_t place = first + turn % 2, count = std::min(chunk_bytes, bytes - at);
                    char *chunk = ring + place * chunk_bytes;
                    check(cudaEventSynchronize(sent[place]));
                    read_fully(file, chunk, count, offset + at);
                    check(cudaMemcpyAsync(device_memory + at, chunk, count, cudaMemcpyHostToDevice,
                                          stream));
                    check(cudaEventRecord(sent[place], stream));
                }
            });
        for (std::thread &thread : threads)
            thread.join();
        check(cudaStreamSynchronize(stream));
    }

  private:
    const size_t chunk_bytes;
    std::vector<cudaEvent_t> sent; /* for each place of the ring; a thread has two */
    int device = 0;
    cudaStream_t stream;
    char *ring = nullptr;
};

static void verify(const char *device_memory, int file, size_t bytes) {
    std::vector<char> expected(16 << 20), returned(expected.size());
    for (size_t at = 0; at < bytes; at += expected.size()) {
        size_t count = std::min(expected.size(), bytes - at);
        read_fully(file, expected.data(), count, at);
        check(cudaMemcpy(returned.data(), device_memory + at, count, cudaMemcpyDeviceToHost));
        require(memcmp(expected.data(), returned.data(), count) == 0, "the data is wrong");
    }
}

int main(int argc, char **argv) {
    int threads =
        argc > 2 ? atoi(argv[2]) : (int)std::clamp(std::thread::hardware_concurrency(), 1U, 32U);
    int chunk_kib = argc > 3 ? atoi(argv[3]) : 2048;
    require(argc > 1 && threads > 0 && chunk_kib > 0, "usage: load FILE [THREADS [CHUNK_KIB]]");
    struct stat status;
    int file = open(argv[1], O_RDONLY);
    bool opened = file >= 0 && fstat(file, &status) == 0;
    require(opened, strerror(errno));
    require(status.st_size > 0, "the file is empty");
    size_t bytes = status.st_size;
    char *on_card;
    check(cudaMalloc(&on_card, bytes));

    Loader loader(threads, (size_t)chunk_kib << 10);
    std::vector<double> seconds;
    for (int sample = 0; sample < 5; sample++) {
        check(cudaMemset(on_card, 0xA5, bytes));
        check(cudaDeviceSynchronize());
        auto began = std::chrono::steady_clock::now();
        loader.load(on_card, file, 0, bytes);
        seconds.push_back(
            std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
        verify(on_card, file, bytes);
    }
    std::sort(seconds.begin(), seconds.end());
    printf("%.1f GB/s, verified\n", bytes / seconds[seconds.size() / 2] / 1e9);
    check(cudaFree(on_card));
    close(file);
}
