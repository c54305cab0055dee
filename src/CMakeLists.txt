# Each part uses only parts above it.
covey_part(base LIBRARIES tomlplusplus::tomlplusplus)
target_link_libraries(covey_base PUBLIC nlohmann_json::nlohmann_json ZLIB::ZLIB)
covey_part(cluster USES base LIBRARIES MPI::MPI_CXX hwloc::hwloc Threads::Threads rt ${CMAKE_DL_LIBS})
covey_part(model USES base)
covey_embed_models(covey_model)
covey_part(data USES cluster LIBRARIES HighFive::HighFive HDF5::HDF5)
covey_part(report USES base)
covey_part(store USES data model LIBRARIES HighFive::HighFive HDF5::HDF5 Threads::Threads)
covey_part(train USES store report cpu reference LIBRARIES Threads::Threads)
covey_part(hessian FOLDER analysis/hessian USES train LIBRARIES Eigen3::Eigen)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(covey ${cli_sources})
target_link_libraries(covey PRIVATE covey_hessian cxxopts::cxxopts)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS COVEY_VERSION="${PROJECT_VERSION}")
set_target_properties(covey PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The mpirun that matches our MPI. A link would not do: launchers find their helpers by their name.
if(MPIEXEC_EXECUTABLE)
  string(REPLACE "'" "'\\''" launcher "${MPIEXEC_EXECUTABLE}")
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bin/mpirun
       CONTENT "#!/bin/sh\nexec '${launcher}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endif()
