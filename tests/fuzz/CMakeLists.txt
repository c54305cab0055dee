# A libFuzzer target for each <name>_fuzzer.cpp; scripts/fuzz.sh builds and runs them.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)

if(NOT COVEY_FUZZ)
  # Nothing builds this. It gives the linter its compile commands.
  add_library(covey_fuzzers OBJECT EXCLUDE_FROM_ALL harness.cpp ${fuzzers})
  target_link_libraries(covey_fuzzers PRIVATE covey_options)
  return()
endif()

# Only the readers and what they call, so that the fuzzers build quickly and need no MPI.
set(readers
    base/* data/array_names data/classes hdf5/reading data/layout data/listing data/source
    data/conversion data/framing data/read_options data/stored_images data/stored_labels
    data/label_file data/name_lists data/risks data/space data/model_clues
    data/arrays/* data/pictures/* data/tables/*
    graph/* graph/ops/* compile/choose_layouts model/* tracing/*
    formats/safetensors formats/importers formats/onnx_origin formats/keras/* formats/keras/layers/*
    formats/onnx/* formats/onnx/operators/* formats/onnx/plugin/decode hdf5/writing)
list(TRANSFORM readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${readers})
add_library(covey_readers STATIC harness.cpp ${sources})
covey_embed_models(covey_readers)
covey_list_operations(covey_readers)
target_compile_options(covey_readers PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(covey_readers
                      PUBLIC covey_options
                      PRIVATE tomlplusplus::tomlplusplus ZLIB::ZLIB ${covey_data_libraries} hwy::hwy
                              nlohmann_json::nlohmann_json ONNX::onnx_proto protobuf::libprotobuf
                              utf8proc::utf8proc ${CMAKE_DL_LIBS})

add_custom_target(fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE covey_readers)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
