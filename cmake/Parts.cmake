# What all of Covey's own code is compiled with. There is no -march=native, because login and
# compute nodes differ: the kernels choose their instruction set when they run.
add_library(covey_options INTERFACE)
target_include_directories(covey_options INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(covey_options INTERFACE fmt::fmt)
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

# covey_part(name [FOLDER folders...] [USES parts...] [LIBRARIES others...])
# Makes the static library covey_<name> from the .cpp files in the folders, by default <name>.
# LIBRARIES stay private to it. Only kernels are worth the compile time of -O3; they ask for it
# themselves.
function(covey_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "FOLDER;USES;LIBRARIES")
  if(NOT part_FOLDER)
    set(part_FOLDER ${name})
  endif()
  list(TRANSFORM part_FOLDER APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${part_FOLDER})
  add_library(covey_${name} STATIC ${sources})
  list(TRANSFORM part_USES PREPEND covey_)
  target_link_libraries(covey_${name} PUBLIC covey_options ${part_USES} PRIVATE ${part_LIBRARIES})
endfunction()

string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
