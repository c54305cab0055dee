add_library(covey_onnx MODULE decode.cpp encode.cpp)
target_compile_definitions(covey_onnx PRIVATE COVEY_VERSION="${PROJECT_VERSION}")
target_link_libraries(covey_onnx PRIVATE covey_graph ONNX::onnx_proto protobuf::libprotobuf)
target_link_options(covey_onnx PRIVATE LINKER:--no-undefined LINKER:--as-needed
                                       LINKER:--exclude-libs,ALL)
set_target_properties(covey_onnx PROPERTIES OUTPUT_NAME covey-onnx CXX_VISIBILITY_PRESET hidden
                                            LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/covey)
add_dependencies(covey covey_onnx)
