#pragma once

/// Marks a function that compiles for the host and, under nvcc, for the GPU too.
#ifdef __CUDACC__
#define COVEY_PORTABLE __host__ __device__
#else
#define COVEY_PORTABLE
#endif
