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

const void *const bw_cuda_kernels[BW_CUDA_KERNELS] = {
    (const void *)bw_copy,    (const void *)bw_fill,  (const void *)bw_check,
    (const void *)bw_compute, (const void *)bw_chase, (const void *)bw_gather,
};
