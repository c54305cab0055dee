# What the system tests preload into Covey, to give it faults that this machine does not have.
add_library(covey_faults MODULE disk.cpp process.cpp)
target_link_libraries(covey_faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(covey_faults PRIVATE ${covey_warnings} -U_FORTIFY_SOURCE)
set_target_properties(covey_faults PROPERTIES OUTPUT_NAME covey-faults
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
