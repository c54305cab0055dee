# What all of Covey's own code is compiled with. There is no -march=native, because login and
# compute nodes differ: the kernels choose their instruction set when they run.
add_library(covey_options INTERFACE)
target_include_directories(covey_options INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(covey_options INTERFACE fmt::fmt Threads::Threads)
set(covey_warnings -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(COVEY_WERROR)
  list(APPEND covey_warnings -Werror)
endif()
target_compile_options(covey_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${covey_warnings}>")

if(COVEY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-fno-omit-frame-pointer>")
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

# Most files are short, and would spend half their time on the same standard headers. Those are
# compiled once, which needs the macros that HDF5 sets for the C library to be set everywhere.
target_compile_definitions(covey_options
                           INTERFACE $<TARGET_PROPERTY:HDF5::HDF5,INTERFACE_COMPILE_DEFINITIONS>)
file(CONFIGURE OUTPUT generated/precompiled.cpp CONTENT "")
add_library(covey_precompiled OBJECT ${PROJECT_BINARY_DIR}/generated/precompiled.cpp)
target_link_libraries(covey_precompiled PRIVATE covey_options)
target_precompile_headers(covey_precompiled PRIVATE
    <algorithm> <array> <charconv> <chrono> <cmath> <filesystem> <fstream> <functional> <future>
    <map> <memory> <numeric> <optional> <ranges> <set> <span> <string> <variant> <vector>
    <fmt/format.h> <fmt/ranges.h>)

# covey_part(name [FILES patterns...] [USES parts...] [LIBRARIES others...])
# Makes the static library covey_<name>, by default from the .cpp files in the folder <name> and in
# the folders within it. LIBRARIES stay private to it. Only kernels are
# worth the compile time of -O3; they ask for it themselves.
function(covey_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "FILES;USES;LIBRARIES")
  if(NOT part_FILES)
    set(part_FILES ${name}/*.cpp ${name}/*/*.cpp)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${part_FILES})
  add_library(covey_${name} STATIC ${sources})
  target_precompile_headers(covey_${name} REUSE_FROM covey_precompiled)
  list(TRANSFORM part_USES PREPEND covey_)
  target_link_libraries(covey_${name} PUBLIC covey_options ${part_USES} PRIVATE ${part_LIBRARIES})
endfunction()

string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
