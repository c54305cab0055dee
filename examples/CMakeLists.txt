# A project of its own, built against an installed Covey:
#
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.25)
project(covey_examples LANGUAGES CXX)

find_package(covey 0.1 REQUIRED)

add_executable(two_groups two_groups.cpp)
target_link_libraries(two_groups PRIVATE covey::covey)
