// Timing and random numbers for the C++ benchmark.
#pragma once

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <limits>
#include <random>
#include <string>
#include <vector>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace punctum::bench {

using std::vector;

inline std::mt19937 engine(1);

inline double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(engine); }
inline double normal(double sigma) { return sigma * std::normal_distribution()(engine); }

/// Returns the peak of resident memory, or 0 where there is no /proc.
inline double peak_megabytes() {
    std::ifstream status("/proc/self/status");
    double kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == "VmHWM:") status >> kilobytes;
    }
    return kilobytes / 1024;
}

/// Prints the best CPU time of `call`, and what `judge` then says. A task without a unit stays out of the summary.
template <class Call, class Judge = std::string (*)()>
void time_task(
    const std::string& task, std::ptrdiff_t items, const char* unit, Call call,
    Judge judge = [] { return std::string(); }) {
#ifdef __GLIBC__
    malloc_trim(0);
    std::ofstream("/proc/self/clear_refs") << 5;  // the peak starts again from here
#endif
    const double before = peak_megabytes();
    constexpr int kLeastRepeats = 2, kMostRepeats = 20;
    constexpr double kEnoughSeconds = 0.2;  // trades the benchmark's length against the noise of short tasks
    double best = std::numeric_limits<double>::infinity();
    double spent = 0;
    for (int repeat = 0; repeat < kMostRepeats && (repeat < kLeastRepeats || spent < kEnoughSeconds); ++repeat) {
        const std::clock_t start = std::clock();
        call();
        const double seconds = std::max(double(std::clock() - start), 1.0) / CLOCKS_PER_SEC;
        best = std::min(best, seconds);
        spent += seconds;
    }
    const double megabytes = peak_megabytes() - before;
    std::printf(R"({"task": "%s", "items": %td, "unit": "%s", "seconds": %g, "megabytes": %.1f, "accuracy": "%s"})"
                "\n",
                task.c_str(), items, unit, best, megabytes, judge().c_str());
    std::fflush(stdout);
}

inline std::string counted(std::ptrdiff_t number, const char* what) { return std::to_string(number) + " " + what; }

void time_spots();
void time_tables();
void time_signals();
void time_molecules();

}  // namespace punctum::bench
