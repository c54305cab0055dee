# Everything that builds and runs Covey. scripts/build.sh makes this environment in .env/.
name: covey
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=14
  - sysroot_linux-64=2.28  # an old glibc, so that what is built here runs on older clusters
  - cmake
  - ninja
  - ccache
  # Libraries
  - mpich=5.0
  - onednn=3.*=omp*
  - hdf5=*=nompi*
  - highfive=3
  - eigen=5
  - libhwloc
  - libhwy
  - cxxopts
  - tomlplusplus
  - fmt
  - nlohmann_json
  - zlib
  - libzip
  - liblzf
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - giflib
  - libonnx
  - libprotobuf
  - libabseil
  - libcrc32c
  - simdutf
  - libutf8proc
  - libnetcdf
  # Tests
  - gtest
  - gmock
