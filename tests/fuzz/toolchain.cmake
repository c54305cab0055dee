# Points clang at the C and C++ libraries of .env, which Covey's dependencies were built for.
get_filename_component(environment ${CMAKE_CURRENT_LIST_DIR}/../../.env ABSOLUTE)
execute_process(COMMAND ${environment}/bin/g++ -dumpmachine OUTPUT_VARIABLE machine
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_CXX_FLAGS_INIT
    "--target=${machine} --gcc-toolchain=${environment} --sysroot=${environment}/${machine}/sysroot")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${environment}/lib -Wl,-rpath,${environment}/lib")
