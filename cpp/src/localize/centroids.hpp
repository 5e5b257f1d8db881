// The mean position of a blurred molecule's light, which a blob's centre misses if the path is lopsided.
#pragma once

#include "localize/groups.hpp"

namespace punctum {

/// The centroid of the light around a blob, along x and y.
struct Centroid {
    float shift[2];     ///< from the blob's centre
    float variance[2];  ///< by the noise
};

class CentroidMeter {
public:
    explicit CentroidMeter(const Context& context);

    /// Takes up the box of a group whose members were fitted as blobs.
    void read(const Group& blobs);

    /// The centroid of member k.
    Centroid around(const Group& blobs, int k) const;

private:
    void add_light(const float* blob, std::vector<float>& image) const;
    bool has_unexplained_light(int row, int column) const;

    const Context& context_;
    Boxes boxes_;
    std::vector<std::array<float, 2>> others_;  // where the emitters are that are not members
    std::vector<float> residual_, variance_;    // in photons; both are 0 where a pixel has no count
};

}  // namespace punctum
