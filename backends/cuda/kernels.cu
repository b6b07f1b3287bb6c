/* Compiles the shared kernels for CUDA. The C code launches them through this table. */
#include "entry.h"

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef uint4 u128;

#define KERNEL(name)                                                                               \
    static __global__ void name(u8 *dst, u64 dst_offset, const u8 *src, u64 src_offset, u64 bytes, \
                                u64 a, u64 b, u64 c)
#define HELPER static __device__
#define GLOBAL
#define THREAD ((u64)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((u64)gridDim.x * blockDim.x)
#define ATOMIC_ADD atomicAdd
#define ATOMIC_MIN atomicMin

#include "../kernels.h"

/* Warps take the two copies in turn. Each holds several loads in flight, which keeps reads over the
 * link from being starved by the writes. */
static __global__ void __launch_bounds__(BW_CUDA_PAIR_THREADS) copy_pair(bw_cuda_pair pair) {
    const int DEPTH = 16;
    u64 warp = THREAD / warpSize, thread = warp / 2 * warpSize + THREAD % warpSize,
        threads = THREADS / 2;
    char *dst = warp % 2 ? pair.dst[1] : pair.dst[0];
    const char *src = warp % 2 ? pair.src[1] : pair.src[0];
    u64 count = pair.bytes / 16, i = thread;
    for (; i + (DEPTH - 1) * threads < count; i += DEPTH * threads) {
        u128 held[DEPTH];
        for (int j = 0; j < DEPTH; j++)
            held[j] = ((const u128 *)src)[i + j * threads];
        for (int j = 0; j < DEPTH; j++)
            ((u128 *)dst)[i + j * threads] = held[j];
    }
    for (; i < count; i += threads)
        ((u128 *)dst)[i] = ((const u128 *)src)[i];
    if (count * 16 + thread < pair.bytes)
        dst[count * 16 + thread] = src[count * 16 + thread];
}

const void *const bw_cuda_kernels[BW_CUDA_KERNELS] = {
    (const void *)bw_copy,    (const void *)bw_fill,  (const void *)bw_check,
    (const void *)bw_compute, (const void *)bw_chase, (const void *)bw_gather,
    (const void *)copy_pair,
};
