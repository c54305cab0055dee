# The reader of MATLAB's older formats. scripts/build.sh makes this environment in .env-matio/, and
# Covey takes only its static library. In .env it would hold HDF5 back at a version that cannot
# read all that h5py writes today.
name: covey-matio
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libmatio
