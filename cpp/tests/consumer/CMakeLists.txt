# A program with options of its own, on the installed package or, with -DFROM_SOURCE=ON, on the source tree.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

add_compile_options(-march=native -ffast-math)
if(FROM_SOURCE)
    add_subdirectory(../../.. punctum)
else()
    find_package(punctum REQUIRED)
endif()
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE punctum::punctum)
