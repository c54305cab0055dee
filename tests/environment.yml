# What the system tests need besides the build. tests/run.sh makes this environment in .env-test/.
name: covey-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytest
  - pytest-xdist
  - cloudpickle
  - h5py
  - numpy
  - pillow
  - scipy
  - tifffile
  - nibabel
  - netcdf4
  - xarray
