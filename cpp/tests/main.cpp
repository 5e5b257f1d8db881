// Runs every test once for each instruction set that the processor has.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "punctum/simd.hpp"

int main(int argc, char** argv) {
    using namespace punctum;
    int status = 0;
    for (int set = int(active_simd()); set >= 0; --set) {
        cap_simd(simd_name(Simd(set)));
        std::printf("Instruction set: %s\n", simd_name(active_simd()).data());
        status |= doctest::Context(argc, argv).run();
    }
    return status;
}
