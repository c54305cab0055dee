# `cmake --install` lays out:
#
#   bin/covey, bin/mpirun
#   bin/covey-gpu-tests  with CUDA: the kernel tests that jobs/gpu-check.sh runs
#   include/covey/, lib/libcovey.so, lib/cmake/covey/   the C++ API and its package
#   lib/covey/           plug-ins
#   lib/covey/runtime/   with COVEY_BUNDLE_FROM: the libraries and the launcher, in lib/ and bin/,
#                        and their licences in licenses/
#   share/covey/         job scripts, docs and the sample data
set(COVEY_BUNDLE_FROM "" CACHE PATH
    "An environment whose libraries and MPICH launcher are installed too, so that it may go away")

# A site's MPI cannot be moved, so a build with one bundles nothing.
cmake_path(IS_PREFIX COVEY_BUNDLE_FROM "${MPIEXEC_EXECUTABLE}" NORMALIZE has_our_mpi)
if(NOT has_our_mpi)
  set(COVEY_BUNDLE_FROM "")
endif()

set(runtime lib/covey/runtime)

# covey_install(target destination [EXPORT name])
# Installs a program or plug-in with the libraries that it takes from COVEY_BUNDLE_FROM. All other
# libraries, NVIDIA's among them, come from the site.
function(covey_install target destination)
  if(COVEY_BUNDLE_FROM)
    file(RELATIVE_PATH to_libraries /${destination} /${runtime}/lib)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
    set_property(GLOBAL APPEND PROPERTY COVEY_INSTALLED $<TARGET_FILE:${target}>)
  endif()
  # One search path serves before and after. To change it later, CMake would pad it with empty
  # entries, which make the loader search the working directory.
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${ARGN} DESTINATION ${destination})
endfunction()

covey_install(covey bin)
install(DIRECTORY docs DESTINATION share/covey)
install(FILES LICENSE README.md DESTINATION share/covey OPTIONAL)
install(FILES data/README.md data/fashion-mnist-sample.h5 DESTINATION share/covey/data)
install(PROGRAMS jobs/cpu.sbatch jobs/gpu.sbatch jobs/workstation.sh DESTINATION share/covey/jobs)

if(ONNX_FOUND)
  covey_install(covey_onnx lib/covey)
endif()

if(COVEY_WITH_CUDA)
  covey_install(covey_cuda lib/covey)
  # Where pip puts NVIDIA's libraries, as seen from the plug-in in a wheel.
  foreach(package IN ITEMS cu13 cublas cudnn nccl)
    set_property(TARGET covey_cuda APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../../../nvidia/${package}/lib)
  endforeach()
  # CMake leaves out what nvcc searches by itself, but the loader does not search there. What both
  # environments have, such as the C++ library, must be found in the one that is bundled.
  if(COVEY_CUDA_FROM)
    set(environments ${COVEY_BUNDLE_FROM} ${COVEY_CUDA_FROM})
    list(TRANSFORM environments APPEND /lib)
    set_property(TARGET covey_cuda APPEND PROPERTY INSTALL_RPATH ${environments})
  endif()
  install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/covey DESTINATION lib USE_SOURCE_PERMISSIONS
          FILES_MATCHING PATTERN "libcovey-cuda-*.so")
  install(PROGRAMS jobs/gpu-check.sh DESTINATION share/covey/jobs)
  install(FILES benchmarks/peers/pytorch_gpu.py benchmarks/peers/pytorch_networks.py
          DESTINATION share/covey/benchmarks/peers)
  if(COVEY_TESTS)
    covey_install(gpu_tests bin)
  endif()
endif()

covey_install(covey_api lib EXPORT covey)
install(DIRECTORY include/covey DESTINATION include)
install(DIRECTORY examples DESTINATION share/covey)
install(EXPORT covey NAMESPACE covey:: FILE covey-config.cmake DESTINATION lib/cmake/covey)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(covey-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/covey-config-version.cmake DESTINATION lib/cmake/covey)
if(COVEY_BUNDLE_FROM)
  # A process has one C++ library, and that of the user's compiler may be too old for ours.
  target_link_libraries(covey_api INTERFACE
      $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${runtime}/lib/libstdc++.so.6>)
endif()

# This comes last, after every covey_install.
if(COVEY_BUNDLE_FROM)
  include(cmake/Verbs.cmake)
  get_property(installed GLOBAL PROPERTY COVEY_INSTALLED)
  install(CODE "set(environment [[${COVEY_BUNDLE_FROM}]])
                set(installed [[${installed}]])
                set(runtime ${runtime})
                set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])
                set(strip [[${CMAKE_STRIP}]])")
  install(SCRIPT cmake/Bundle.cmake)
  # This mpirun finds the launcher wherever the installation has been moved.
  covey_write_mpirun(${PROJECT_BINARY_DIR}/bundled/mpirun
      [["$(dirname "$(readlink -f "$0")")/../lib/covey/runtime/bin/mpiexec.hydra"]])
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bundled/mpirun DESTINATION bin)
elseif(MPIEXEC_EXECUTABLE)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/mpirun DESTINATION bin)
endif()
