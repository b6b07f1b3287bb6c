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

/* Warps take the two copies in turn, an element a thread. A block ends only when both its halves
 * have, which keeps reads over the link from being starved by the writes. */
static __global__ void copy_pair(bw_cuda_pair pair) {
    u64 warp = THREAD / warpSize, i = warp / 2 * warpSize + THREAD % warpSize,
        count = pair.bytes / 16;
    char *dst = warp % 2 ? pair.dst[1] : pair.dst[0];
    const char *src = warp % 2 ? pair.src[1] : pair.src[0];
    if (i < count)
        ((u128 *)dst)[i] = ((const u128 *)src)[i];
    if (count * 16 + i < pair.bytes)
        dst[count * 16 + i] = src[count * 16 + i];
}

const void *const bw_cuda_kernels[BW_CUDA_KERNELS] = {
    (const void *)bw_copy,    (const void *)bw_fill,  (const void *)bw_check,
    (const void *)bw_compute, (const void *)bw_chase, (const void *)bw_gather,
    (const void *)copy_pair,
};
