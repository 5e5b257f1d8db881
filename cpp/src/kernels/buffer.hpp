// Memory and floating-point state for a kernel. Both are templates on the scalar so that their code stays apart.
#pragma once

#include <new>

#include "punctum/engine/lanes.hpp"

namespace punctum {

/// `size` scalars, not initialized.
template <class T>
class Buffer {
public:
    explicit Buffer(std::size_t size) : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))) {}
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { ::operator delete(data_, kAlignment); }

    T* data() const { return data_; }
    float* floats() const { return reinterpret_cast<float*>(data_); }

private:
    static constexpr std::align_val_t kAlignment{64};  // a cache line, and the widest vector
    T* data_;
};

/// Products of far tails are subnormal, which slows some x86 processors a hundredfold. They count as zero in its scope.
template <class T>
class FlushSubnormals {
#if defined(__x86_64__)
public:
    FlushSubnormals() { _mm_setcsr(saved_ | kFlushToZero | kDenormalsAreZero); }
    ~FlushSubnormals() { _mm_setcsr(saved_); }

private:
    static constexpr unsigned kFlushToZero = 0x8000;  // both are bits of the MXCSR register
    static constexpr unsigned kDenormalsAreZero = 0x40;
    unsigned saved_ = _mm_getcsr();
#endif
};

/// How many lane vectors hold `floats` floats.
static constexpr std::ptrdiff_t vectors_for(std::ptrdiff_t floats) {
    return (floats + kWidth<Lanes> - 1) / kWidth<Lanes>;
}

}  // namespace punctum
