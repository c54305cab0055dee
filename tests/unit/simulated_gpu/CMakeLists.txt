# The CUDA plug-in's own host code, with this folder in the place of nvcc and NVIDIA's libraries.
add_library(covey_simulated_gpu MODULE arithmetic.cpp memory.cpp nccl.cpp streams.cpp)
target_link_libraries(covey_simulated_gpu PRIVATE covey_cuda_host rt)
# A GPU faults on a misaligned access, where most processors would let it pass.
target_compile_options(covey_simulated_gpu PRIVATE -fsanitize=alignment
                                                   -fsanitize-undefined-trap-on-error)
target_link_options(covey_simulated_gpu PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic)
set_target_properties(covey_simulated_gpu PROPERTIES OUTPUT_NAME covey-simulated-gpu
                                                     LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
