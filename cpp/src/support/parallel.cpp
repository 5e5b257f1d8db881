// Spreads ranges over OpenMP's threads, and carries an exception back to the caller.
#include "support/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace punctum {
namespace {

#if !defined(_WIN32)
// libgomp's threads do not survive a fork, and the child would wait for them forever. Dismiss them first.
const int kForkHandler = pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

}  // namespace

void parallel_for(std::ptrdiff_t size, std::ptrdiff_t chunk, const Execution& execution,
                  const std::function<void(Range)>& work) {
    const std::ptrdiff_t chunks = (size + chunk - 1) / chunk;
    const int threads = int(std::clamp<std::ptrdiff_t>(chunks, 1, std::max(execution.threads, 1)));
    std::atomic<std::ptrdiff_t> next = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;
    const auto run = [&](bool polls) {
        try {
            for (std::ptrdiff_t i = next++; i < chunks; i = next++) {
                if (polls && execution.poll) execution.poll();
                work({i * chunk, std::min(size, (i + 1) * chunk)});
            }
        } catch (...) {
            next = chunks;
            if (!failed.test_and_set()) failure = std::current_exception();
        }
    };
    if (threads == 1) {
        run(true);
    } else {
#pragma omp parallel num_threads(threads)
        run(omp_get_thread_num() == 0);
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace punctum
