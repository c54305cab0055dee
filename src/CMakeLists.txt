# Each folder uses only those above it; docs/architecture.md says what they are for.
covey_part(base LIBRARIES tomlplusplus::tomlplusplus simdutf::simdutf utf8proc::utf8proc)
target_link_libraries(covey_base PUBLIC nlohmann_json::nlohmann_json ZLIB::ZLIB)
covey_part(cluster USES base LIBRARIES MPI::MPI_CXX hwloc::hwloc rt ${CMAKE_DL_LIBS})
covey_part(graph USES kernels)
covey_list_operations(covey_graph)
covey_part(compile USES graph)
covey_part(model USES compile)
covey_embed_models(covey_model)
covey_part(tracing USES model)
covey_part(runtime USES compile cluster cpu reference)
covey_part(exchange USES runtime)
covey_part(hdf5 USES base LIBRARIES HighFive::HighFive HDF5::HDF5)
covey_part(page USES base LIBRARIES PNG::PNG absl::strings)
covey_part(data USES cluster hdf5 LIBRARIES ${covey_data_libraries})
set_source_files_properties(cluster/bisection.cpp data/conversion.cpp data/review.cpp
                            PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
covey_part(objective USES data runtime page LIBRARIES HighFive::HighFive HDF5::HDF5)
covey_part(formats FILES formats/*.cpp formats/*/*.cpp formats/keras/layers/*.cpp
                         formats/onnx/operators/*.cpp
           USES objective tracing
           LIBRARIES HighFive::HighFive HDF5::HDF5 libzip::zip hwy::hwy ${CMAKE_DL_LIBS})
covey_part(run USES formats)
covey_part(inference USES run runtime)
covey_part(train USES inference exchange)
covey_part(report USES train LIBRARIES Crc32c::crc32c)
covey_part(hessian USES inference LIBRARIES Eigen3::Eigen)
covey_part(jobs USES hessian report)
covey_part(cli USES jobs LIBRARIES cxxopts::cxxopts)

add_executable(covey $<TARGET_OBJECTS:covey_cli>)
target_link_libraries(covey PRIVATE covey_jobs)
set_source_files_properties(cli/main.cpp cluster/launch/world.cpp PROPERTIES COMPILE_DEFINITIONS COVEY_VERSION="${PROJECT_VERSION}")
set_target_properties(covey PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The C++ API, as libcovey.so. All the parts are inside it, and hidden.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(covey_api SHARED ${api_sources})
target_include_directories(covey_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:include>)
target_compile_features(covey_api PUBLIC cxx_std_20)
target_compile_definitions(covey_api PRIVATE COVEY_BUILDING_LIBRARY)
target_link_libraries(covey_api PRIVATE covey_hessian covey_report)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_link_options(covey_api PRIVATE LINKER:--version-script=${exports})
set_target_properties(covey_api PROPERTIES OUTPUT_NAME covey EXPORT_NAME covey SOVERSION 2
                      VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})

if(ONNX_FOUND)
  add_subdirectory(formats/onnx/plugin)
endif()
