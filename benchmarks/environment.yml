# PyTorch, and the Python that runs the comparison. benchmarks/run.sh makes this in .env-peers/.
name: covey-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu>=2.13
  - torchvision=*=cpu*
  - gperftools
  - jemalloc
  - gxx=14  # torch.compile writes C++
