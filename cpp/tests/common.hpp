// The helpers that all tests share.
// Every array in these tests has exactly the size that it needs, so that the sanitizers see any step beyond it.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "punctum/stack.hpp"

inline const punctum::Execution kTwoThreads{2, {}};

#define CHECK_NEAR(a, b, tolerance) CHECK_LE(std::abs(double(a) - double(b)), tolerance)
#define CHECK_REFUSED(...) CHECK_THROWS_AS((__VA_ARGS__), std::invalid_argument)

template <class T>
double total(const std::vector<T>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
}

/// A number spread evenly over [0, 1), and the same on every platform.
inline double scatter(int index) { return std::fmod((index + 1) * 0.6180339887498949, 1.0); }
