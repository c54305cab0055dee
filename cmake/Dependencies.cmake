# Covey uses MPI's C interface only. MPI_HOME picks one where several are installed.
set(MPI_CXX_SKIP_MPICXX ON)
# CMAKE_PREFIX_PATH would outrank it, and pair one MPI's headers with another's library.
set(CMAKE_FIND_USE_CMAKE_PATH OFF)
find_package(MPI REQUIRED COMPONENTS CXX)
unset(CMAKE_FIND_USE_CMAKE_PATH)
find_package(OpenMP REQUIRED COMPONENTS CXX)
# Other packages set this later, which would change the flags at the second configure.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(liblzf CONFIG REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(dnnl 3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(cxxopts CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Crc32c CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)

# Without it, everything but reading and writing ONNX works.
find_package(ONNX CONFIG)

set(HIGHFIVE_FIND_HDF5 OFF)
find_package(HighFive CONFIG REQUIRED)

find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)
add_library(hwloc::hwloc UNKNOWN IMPORTED)
set_target_properties(hwloc::hwloc PROPERTIES IMPORTED_LOCATION ${HWLOC_LIBRARY}
                                              INTERFACE_INCLUDE_DIRECTORIES ${HWLOC_INCLUDE_DIR})
