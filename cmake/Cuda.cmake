# Decides whether the CUDA plug-in is built, and sets COVEY_WITH_CUDA.
set(COVEY_CUDA "$ENV{COVEY_CUDA}" CACHE STRING "Build the CUDA backend: ON, OFF, or empty for if possible")
set(COVEY_CUDA_FROM "" CACHE PATH "A conda environment with nvcc, cuBLAS, cuDNN and NCCL")

set(COVEY_WITH_CUDA OFF)
if(NOT COVEY_CUDA AND NOT COVEY_CUDA STREQUAL "")
  # covey would load what an earlier build left.
  file(REMOVE ${PROJECT_BINARY_DIR}/lib/covey/libcovey-cuda.so
              ${PROJECT_BINARY_DIR}/lib/libcovey-simulated-gpu.so)
  return()
endif()

if(COVEY_CUDA_FROM)
  set(CUDAToolkit_ROOT ${COVEY_CUDA_FROM})
  set(CUDAToolkit_NVCC_EXECUTABLE ${COVEY_CUDA_FROM}/bin/nvcc CACHE FILEPATH "nvcc")
endif()
find_package(CUDAToolkit 12 QUIET)
set(hints ${COVEY_CUDA_FROM} ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${NCCL_ROOT} $ENV{NCCL_ROOT} ${CUDAToolkit_TARGET_DIR})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${hints} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib lib64)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${hints} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${hints} PATH_SUFFIXES lib lib64)

if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(missing "nvcc 12 or 13 (put it on PATH, set CUDAToolkit_ROOT, or have COVEY_CUDA=12 or 13 fetch one)")
elseif(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  set(missing "cuDNN 9 (set CUDNN_ROOT, or have COVEY_CUDA=12 or 13 fetch it)")
elseif(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  set(missing "NCCL (set NCCL_ROOT, or have COVEY_CUDA=12 or 13 fetch it)")
endif()
if(missing AND NOT COVEY_CUDA)
  message(STATUS "Building without CUDA: found no ${missing}")
  return()
elseif(missing)
  message(FATAL_ERROR "COVEY_CUDA is on, but there is no ${missing}")
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "nvcc's host compiler")
# Machine code for Ampere, Ada and Hopper, and PTX that the driver compiles for later GPUs.
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to compile for")
set(CMAKE_CUDA_STANDARD 20)
enable_language(CUDA)
set(COVEY_WITH_CUDA ON)
