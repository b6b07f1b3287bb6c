/* The kernels' entry points, in the order of bw_kernel. */
#ifndef BW_CUDA_ENTRY_H
#define BW_CUDA_ENTRY_H

#define BW_CUDA_KERNELS 6

#ifdef __cplusplus
extern "C" const void *const bw_cuda_kernels[BW_CUDA_KERNELS];
#else
extern const void *const bw_cuda_kernels[BW_CUDA_KERNELS];
#endif

#endif
