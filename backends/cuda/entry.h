/* The kernels' entry points, in the order of bw_kernel, and last that of launch_pair. */
#ifndef BW_CUDA_ENTRY_H
#define BW_CUDA_ENTRY_H

#define BW_CUDA_PAIR_KERNEL 6
#define BW_CUDA_KERNELS 7

typedef struct {
    char *dst[2];
    const char *src[2];
    unsigned long long bytes;
} bw_cuda_pair;

#ifdef __cplusplus
extern "C" const void *const bw_cuda_kernels[BW_CUDA_KERNELS];
#else
extern const void *const bw_cuda_kernels[BW_CUDA_KERNELS];
#endif

#endif
