#pragma once

/// Marks a function that compiles for the host and, under nvcc, for the GPU too.
#ifdef __CUDACC__
#define COVEY_PORTABLE __host__ __device__
#else
#define COVEY_PORTABLE
#endif

/// Has a GPU unroll the loop that follows, which keeps the arrays that it indexes in registers.
#ifdef __CUDA_ARCH__
#define COVEY_UNROLL _Pragma("unroll")
#else
#define COVEY_UNROLL
#endif
