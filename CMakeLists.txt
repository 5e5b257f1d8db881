cmake_minimum_required(VERSION 3.22)
file(STRINGS python/punctum/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version "${version}")
project(punctum VERSION ${version} LANGUAGES CXX)

option(PUNCTUM_TESTS "Build the C++ tests (needs doctest)" OFF)
option(PUNCTUM_BENCH "Build the C++ benchmark" OFF)
option(PUNCTUM_WERROR "Treat warnings as errors" OFF)
option(PUNCTUM_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(PUNCTUM_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})

if(MSVC)
    message(FATAL_ERROR "punctum needs the vector types and options of GCC or Clang. On Windows, use clang++ and Ninja.")
endif()
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${PUNCTUM_WERROR}>:-Werror>)
include(GNUInstallDirs)
include(cmake/flags.cmake)

if(SKBUILD)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    find_package(pybind11 CONFIG REQUIRED)
    # The pinned Eigen is a build requirement, and lies where find_package does not look.
    execute_process(
        COMMAND ${Python_EXECUTABLE} -c
                "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
        OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    cmake_path(SET Eigen3_DIR NORMALIZE "${eigen_prefix}/share/eigen3/cmake")
endif()
find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB drivers CONFIGURE_DEPENDS cpp/src/*/*.cpp)
list(FILTER drivers EXCLUDE REGEX "/cpp/src/kernels/[^/]*$")
add_library(punctum STATIC ${drivers})
add_library(punctum::punctum ALIAS punctum)
target_compile_features(punctum PUBLIC cxx_std_20)
target_include_directories(punctum
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE cpp/src)
target_link_libraries(punctum PUBLIC Eigen3::Eigen PRIVATE OpenMP::OpenMP_CXX ${runtime_libraries})

# How Eigen aligns and allocates depends on -march, and the linker would mix a caller's copy of its functions with ours.
# The sources that use its aligned or dynamic matrices therefore have it under another name.
set_property(SOURCE cpp/src/engine/deviance_moments.cpp cpp/src/engine/series.cpp cpp/src/localize/templates.cpp
             PROPERTY COMPILE_DEFINITIONS Eigen=PunctumEigen)

# The kernels are compiled once for each instruction set. They are always optimized and never link-time optimized:
# a helper left out of line could be merged with its baseline twin, and crash an older processor.
file(GLOB kernels CONFIGURE_DEPENDS cpp/src/kernels/*.cpp)
foreach(set IN LISTS instruction_sets)
    add_library(kernels_${set} OBJECT ${kernels})
    target_include_directories(kernels_${set} PRIVATE cpp/include cpp/src)
    target_link_libraries(kernels_${set} PRIVATE Eigen3::Eigen)
    target_compile_definitions(kernels_${set} PRIVATE NDEBUG EIGEN_DONT_VECTORIZE)
    target_compile_options(kernels_${set} PRIVATE ${flags_kernels} ${flags_${set}})
    target_sources(punctum PRIVATE $<TARGET_OBJECTS:kernels_${set}>)
endforeach()

if(PUNCTUM_INSTALL)
    include(cmake/package.cmake)
endif()

if(PUNCTUM_TESTS)
    enable_testing()
    find_package(doctest CONFIG REQUIRED)
    file(GLOB tests CONFIGURE_DEPENDS cpp/tests/*.cpp)
    add_executable(punctum_tests ${tests})
    target_compile_options(punctum_tests PRIVATE -O0)
    target_link_libraries(punctum_tests PRIVATE punctum doctest::doctest)
    add_test(NAME punctum_tests COMMAND punctum_tests)
endif()

if(PUNCTUM_BENCH)
    file(GLOB bench CONFIGURE_DEPENDS bench/cpp/*.cpp)
    add_executable(punctum_bench ${bench})
    target_link_libraries(punctum_bench PRIVATE punctum)
endif()

if(SKBUILD)
    file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
    pybind11_add_module(_core NO_EXTRAS ${bindings})
    target_compile_options(_core PRIVATE -O1)
    # Most of a binding's time to compile goes to pybind11 itself, which files that are compiled together share.
    set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
    target_link_libraries(_core PRIVATE punctum)
    install(TARGETS _core DESTINATION punctum COMPONENT python)
endif()
