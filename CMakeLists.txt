cmake_minimum_required(VERSION 3.22)
project(punctum LANGUAGES CXX)

option(PUNCTUM_TESTS "Build the C++ tests (needs doctest)" OFF)
option(PUNCTUM_BENCH "Build the C++ benchmark and the yardstick" OFF)
option(PUNCTUM_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${PUNCTUM_WERROR}>:-Werror>)

if(SKBUILD)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    find_package(pybind11 CONFIG REQUIRED)
    # The pinned Eigen is a build requirement, and lies where find_package does not look.
    execute_process(
        COMMAND ${Python_EXECUTABLE} -c
                "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
        OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(Eigen3_DIR ${eigen_prefix}/share/eigen3/cmake)
endif()
find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)

file(GLOB drivers CONFIGURE_DEPENDS cpp/src/*.cpp)
add_library(punctum STATIC ${drivers})
target_include_directories(punctum PUBLIC cpp/include PRIVATE cpp/src)
target_link_libraries(punctum PUBLIC Eigen3::Eigen PRIVATE OpenMP::OpenMP_CXX)

# The kernels are compiled once for each instruction set. They are always optimized and never link-time optimized:
# a helper left out of line could be merged with its baseline twin, and crash an older processor.
set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND instruction_sets avx2 avx512)
endif()
file(GLOB kernels CONFIGURE_DEPENDS cpp/src/kernels/*.cpp)
foreach(set IN LISTS instruction_sets)
    add_library(kernels_${set} OBJECT ${kernels})
    target_include_directories(kernels_${set} PRIVATE cpp/include cpp/src)
    target_link_libraries(kernels_${set} PRIVATE Eigen3::Eigen)
    target_compile_definitions(kernels_${set} PRIVATE NDEBUG EIGEN_DONT_VECTORIZE)
    target_compile_options(kernels_${set} PRIVATE -O3 -fno-lto -fno-math-errno -ffp-contract=fast ${flags_${set}})
    target_sources(punctum PRIVATE $<TARGET_OBJECTS:kernels_${set}>)
endforeach()

if(SKBUILD)
    file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
    pybind11_add_module(_core NO_EXTRAS ${bindings})
    target_compile_options(_core PRIVATE -O1)
    target_link_libraries(_core PRIVATE punctum)
    install(TARGETS _core DESTINATION punctum)
endif()
