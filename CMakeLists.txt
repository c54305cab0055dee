cmake_minimum_required(VERSION 3.25)
project(covey VERSION 0.1.0 DESCRIPTION "MPI-native data-parallel CNN trainer" LANGUAGES C CXX)

option(COVEY_TESTS "Build the unit tests" ON)
option(COVEY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(COVEY_FUZZ "Build the fuzzers, which need clang" OFF)
option(COVEY_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Parts.cmake)
include(cmake/BuiltinModels.cmake)
include(cmake/Mpirun.cmake)
include(cmake/Operations.cmake)

add_subdirectory(kernels)
add_subdirectory(src)

# covey loads the plug-in when it runs, so no link makes it part of that target.
if(COVEY_WITH_CUDA)
  add_dependencies(covey covey_cuda)
endif()

if(COVEY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/system/faults)
  add_subdirectory(tests/fuzz)
endif()

include(cmake/Install.cmake)
