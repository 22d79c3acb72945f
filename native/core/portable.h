#pragma once

// For code that both back ends run. It is always inlined, so a copy built for one instruction set
// cannot be linked into the kernels of another. PYOPS_OUTLINE keeps rare code out of a GPU's loops.
#ifdef __CUDACC__
#define PYOPS_INLINE __host__ __device__ __forceinline__
#define PYOPS_OUTLINE inline __host__ __device__ __noinline__
#else
#define PYOPS_OUTLINE PYOPS_INLINE
#define PYOPS_INLINE inline __attribute__((always_inline))
#endif

// Whether a loop is unrolled on a GPU.
#ifdef __CUDA_ARCH__
#define PYOPS_UNROLL _Pragma("unroll")
#define PYOPS_NO_UNROLL _Pragma("unroll 1")
#else
#define PYOPS_UNROLL
#define PYOPS_NO_UNROLL
#endif

// An entry point that only the Python layer calls: exported, but outside pyops.h and its promise.
#define PYOPS_PRIVATE_API extern "C" __attribute__((visibility("default")))
