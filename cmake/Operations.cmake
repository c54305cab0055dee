# Lists the files in src/graph/ops for a target, so that a new operation is just a new file.
function(covey_list_operations target)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/graph/ops/*.cpp)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    string(APPEND declarations "std::vector<OperationType> ${name}();\n")
    string(APPEND names "${name}, ")
  endforeach()
  file(CONFIGURE OUTPUT generated/operation_files.inc @ONLY
       CONTENT "@declarations@constexpr std::array kFiles{@names@};\n")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
