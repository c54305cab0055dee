# What builds and runs the plug-in for CUDA 13. scripts/cuda.sh makes it in .env-cuda13/.
name: covey-cuda13
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.0
  - cuda-nvcc-impl
  - cuda-cudart-static
  - libcublas-dev
  - cudnn>=9.8,<10
  - nccl
