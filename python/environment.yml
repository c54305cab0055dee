# What packs the wheel. scripts/wheel.sh makes this environment in .env-wheel/.
name: covey-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - hatchling
