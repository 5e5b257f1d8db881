// The checks that guard memory, for C++ and Python callers alike.
#pragma once

#include <stdexcept>
#include <string>

#include "punctum/stack.hpp"

namespace punctum {

inline std::string to_string(Box box) { return std::to_string(box.rows) + " x " + std::to_string(box.columns); }

/// Refuses an empty or too large size. `what` names its owner in the message.
inline void check_box(Box box, int longest_side, const std::string& what) {
    if (box.rows < 1 || box.columns < 1 || box.rows > longest_side || box.columns > longest_side) {
        throw std::invalid_argument(what + " of " + to_string(box) + " pixels: each side must be from 1 to " +
                                    std::to_string(longest_side));
    }
}

/// Refuses a camera whose maps do not cover `size` images of this box.
inline void check_maps(const Camera& camera, std::ptrdiff_t size, Box box) {
    for (const Map* map : {&camera.offset, &camera.photons_per_count, &camera.read_variance}) {
        const Stack& pixels = map->pixels;
        if (pixels.data && (pixels.box.rows != box.rows || pixels.box.columns != box.columns ||
                            (pixels.image_stride != 0 && pixels.size < size))) {
            throw std::invalid_argument("a camera map of " + to_string(pixels.box) +
                                        " pixels does not match images of " + to_string(box));
        }
    }
}

}  // namespace punctum
