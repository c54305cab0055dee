# Built by test_api.py against an installed Covey, together with the examples.
cmake_minimum_required(VERSION 3.25)
project(covey_api_test LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Wpedantic -Werror)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_subdirectory(../../../examples examples)

find_package(covey REQUIRED)
add_executable(scenarios scenarios.cpp)
target_link_libraries(scenarios PRIVATE covey::covey)
