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
find_package(TIFF 4.5 REQUIRED)
find_package(GIF 5 REQUIRED)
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
find_package(simdutf CONFIG REQUIRED)

# Without it, everything but reading and writing ONNX works.
find_package(ONNX CONFIG)

set(HIGHFIVE_FIND_HDF5 OFF)
find_package(HighFive CONFIG REQUIRED)

# Makes the target <name>::<name> of a library that brings no package for CMake.
function(covey_find_plain_library name header)
  string(TOUPPER ${name} upper)
  find_path(${upper}_INCLUDE_DIR ${header} REQUIRED ${ARGN})
  find_library(${upper}_LIBRARY ${name} REQUIRED ${ARGN})
  add_library(${name}::${name} UNKNOWN IMPORTED)
  set_target_properties(${name}::${name} PROPERTIES IMPORTED_LOCATION ${${upper}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${upper}_INCLUDE_DIR})
endfunction()

covey_find_plain_library(hwloc hwloc.h)
covey_find_plain_library(netcdf netcdf_mem.h)
covey_find_plain_library(utf8proc utf8proc.h)
covey_find_plain_library(webp webp/decode.h)
covey_find_plain_library(webpdemux webp/demux.h)

# See environment-matio.yml. The headers are copied, since those of its HDF5 lie beside them.
set(own_matio ${PROJECT_SOURCE_DIR}/.env-matio)
if(EXISTS ${own_matio}/lib/libmatio.a AND NOT MATIO_LIBRARY)
  set(MATIO_LIBRARY ${own_matio}/lib/libmatio.a)
  set(MATIO_INCLUDE_DIR ${PROJECT_BINARY_DIR}/generated/matio)
  file(COPY ${own_matio}/include/matio.h ${own_matio}/include/matio_pubconf.h
       DESTINATION ${MATIO_INCLUDE_DIR})
endif()
covey_find_plain_library(matio matio.h)
target_link_libraries(matio::matio INTERFACE HDF5::HDF5 ZLIB::ZLIB)

set(covey_data_libraries HighFive::HighFive HDF5::HDF5 libzip::zip liblzf::liblzf matio::matio
    JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF webpdemux::webpdemux webp::webp hwy::hwy
    netcdf::netcdf simdutf::simdutf)
