# What users' own scripts are written with. tests/run.sh --scripts makes this environment in
# .env-scripts/. It has the newest PyTorch, which torchvision and conda-forge's TensorFlow would
# hold back.
name: covey-scripts
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytest
  - pytest-xdist
  - cloudpickle
  - numpy
  - pytorch-cpu>=2.14
  - zarr
  - pip
  - pip:
      - h5py
      - keras
      - tensorflow-cpu
