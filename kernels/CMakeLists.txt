covey_part(kernels FILES *.cpp USES base LIBRARIES ${CMAKE_DL_LIBS})
covey_part(reference USES kernels LIBRARIES Eigen3::Eigen)

covey_part(cpu USES kernels LIBRARIES DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)
target_compile_options(covey_cpu PRIVATE $<$<CONFIG:Release>:-O3>)
set_target_properties(covey_cpu PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)  # they know no OpenMP
# Versions for AVX-512, AVX2, NEON and the baseline; the others would add only compile time.
set(skipped_targets
    HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_SPR HWY_AVX10_2
    HWY_NEON HWY_NEON_BF16 HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128)
list(JOIN skipped_targets "|" skipped_targets)
target_compile_definitions(covey_cpu PUBLIC "HWY_DISABLED_TARGETS=(${skipped_targets}|HWY_AVX3_ZEN4)")
# One file also has a version for AVX512-BF16.
set_source_files_properties(cpu/bf16_loops.cpp PROPERTIES COMPILE_OPTIONS
    "-UHWY_DISABLED_TARGETS;-DHWY_DISABLED_TARGETS=(${skipped_targets})")

if(COVEY_WITH_CUDA)
  add_subdirectory(cuda)
endif()
