find_package(GTest CONFIG REQUIRED)

# What the tests of any backend need. It holds tests, so it is linked whole.
add_library(covey_backend_suite OBJECT array_suite.cpp backend_suite.cpp random_shapes.cpp
            random_stages.cpp sample_suite.cpp trial.cpp)
target_link_libraries(covey_backend_suite PUBLIC covey_reference GTest::gtest)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE covey_backend_suite covey_hessian hwy::hwy GTest::gtest_main GTest::gmock)

# Where PMIx is installed, one test compares our declarations with its headers.
file(GLOB debian_pmix /usr/lib/*/pmix2/include)
find_path(PMIX_INCLUDE_DIR pmix.h HINTS ${debian_pmix} NO_CACHE)
if(PMIX_INCLUDE_DIR)
  set_source_files_properties(pmix_test.cpp PROPERTIES COMPILE_OPTIONS -idirafter${PMIX_INCLUDE_DIR})
endif()

# Tests run for a moment, so optimising them would take longer than it saves.
target_compile_options(covey_backend_suite PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

if(COVEY_WITH_CUDA)
  add_subdirectory(cuda)
endif()
