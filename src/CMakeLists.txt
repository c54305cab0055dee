# Each part uses only parts above it.
covey_part(base LIBRARIES tomlplusplus::tomlplusplus)
target_link_libraries(covey_base PUBLIC nlohmann_json::nlohmann_json ZLIB::ZLIB)
covey_part(cluster FOLDER cluster cluster/launch cluster/watchdog USES base
           LIBRARIES MPI::MPI_CXX hwloc::hwloc Threads::Threads rt ${CMAKE_DL_LIBS})
covey_part(core USES cluster cpu reference
           FOLDER model hdf5 page runtime exchange data data/arrays data/packing data/pictures objective
                  objective/classification formats run inference train report hessian jobs
                  jobs/crossval jobs/sweep
           LIBRARIES HighFive::HighFive HDF5::HDF5 libzip::zip liblzf::liblzf JPEG::JPEG PNG::PNG
                     hwy::hwy Crc32c::crc32c absl::strings Eigen3::Eigen Threads::Threads
                     ${CMAKE_DL_LIBS})
covey_embed_models(covey_core)
set_source_files_properties(data/pictures/conversion.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(covey ${cli_sources})
target_link_libraries(covey PRIVATE covey_core cxxopts::cxxopts)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS COVEY_VERSION="${PROJECT_VERSION}")
set_target_properties(covey PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The C++ API, as libcovey.so. All the parts are inside it, and hidden.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(covey_api SHARED ${api_sources})
target_include_directories(covey_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:include>)
target_compile_features(covey_api PUBLIC cxx_std_20)
target_compile_definitions(covey_api PRIVATE COVEY_BUILDING_LIBRARY)
target_link_libraries(covey_api PRIVATE covey_core)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_link_options(covey_api PRIVATE LINKER:--version-script=${exports})
set_target_properties(covey_api PROPERTIES OUTPUT_NAME covey EXPORT_NAME covey SOVERSION 1
                      VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})

if(ONNX_FOUND)
  add_subdirectory(formats/onnx)
endif()
