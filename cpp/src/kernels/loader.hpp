// Brings boxes of counts into the lanes, as photons, and marks the pixels that carry no count.
#pragma once

#include "kernels/buffer.hpp"
#include "kernels/dispatch.hpp"
#include "punctum/noise/readings.hpp"

namespace punctum::PUNCTUM_ISA {

/// The spot in each lane. Lanes past `size` repeat the last spot.
struct Batch {
    std::ptrdiff_t spot[kLanes];
    int size = 0;
    bool consecutive = false;  ///< and full

    /// Takes spots from `next` on that are `wanted`, until the lanes are full or the spots run out.
    template <class Wanted>
    void fill(std::ptrdiff_t& next, std::ptrdiff_t end, Wanted&& wanted) {
        for (size = 0; size < kLanes && next < end; ++next) {
            if (wanted(next)) spot[size++] = next;
        }
        consecutive = size == kLanes && spot[kLanes - 1] - spot[0] == kLanes - 1;
    }

    void pad() {
        for (int i = size; i < kLanes; ++i) spot[i] = spot[size - 1];
    }

    template <class Value>
    Lanes load(const Value* column, std::ptrdiff_t stride = 1) const {
        Lanes values = 0;
        for (int i = 0; i < kLanes; ++i) set_lane(values, i, float(column[spot[i] * stride]));
        return values;
    }

    template <class Value>
    void store(Lanes values, Value* column) const {
        if (consecutive) {
            Value* run = column + spot[0];
            for (int i = 0; i < kLanes; ++i) run[i] = Value(lane(values, i));
        } else {
            for (int i = 0; i < size; ++i) column[spot[i]] = Value(lane(values, i));
        }
    }
};

class Loader {
public:
    Loader(const Stack& spots, const Camera& camera)
        : spots_(spots),
          camera_(camera),
          pixels_(spots.box.pixels()),
          padded_(vectors_for(pixels_) * kLanes),
          mapped_(camera.offset.pixels.data || camera.photons_per_count.pixels.data ||
                  camera.read_variance.pixels.data),
          memory_((mapped_ ? 5 : 3) * padded_) {
        for (int i = 0; i < padded_; ++i) memory_.data()[i] = 0;
    }

    Readings<Lanes> operator()(const Batch& batch) const {
        Lanes *photons = plane(1), *shift = plane(2);
        gather(spots_, batch, photons);
        const Lanes ceiling = find_ceiling(photons);
        const float to_shift = 1 / camera_.excess;
        Lanes total = 0, usable = 0, least_shift = kUnusable;
        const auto convert = [&](int i, Lanes offset, Lanes scale, Lanes variance) {
            const Lanes value = (photons[i] - offset) * scale;
            const LaneMask good = photons[i] < ceiling && abs(value) < kBrightest && variance < kUnusable;
            shift[i] = select(good, max(variance * to_shift, kLeastShift), kUnusable), photons[i] = value;
            total += select(good, value, 0), usable += select(good, 1, 0), least_shift = min(least_shift, shift[i]);
        };
        if (mapped_) {
            gather(camera_.offset, batch, plane(3));
            gather(camera_.photons_per_count, batch, plane(4));
            gather(camera_.read_variance, batch, shift);
            for (int i = 0; i < pixels_; ++i) convert(i, plane(3)[i], plane(4)[i], shift[i]);
        } else {
            const Lanes offset = camera_.offset.typical, scale = camera_.photons_per_count.typical;
            const Lanes variance = camera_.read_variance.typical;
            for (int i = 0; i < pixels_; ++i) convert(i, offset, scale, variance);
        }
        const Lanes level = total / max(usable, 1);
        if (any(usable < pixels_)) {
            // These have no weight in the fit, but the starting values are sums over all pixels.
            for (int i = 0; i < pixels_; ++i) photons[i] = select(abs(photons[i]) < kBrightest, photons[i], level);
        }
        return {spots_.box, photons, shift, camera_.excess, select(usable > 0, least_shift, 1), level, usable};
    }

private:
    static constexpr float kBrightest = 1e15f;  // photons; the squares of larger values overflow
    static constexpr float kPlateauPhotons = 200;

    Lanes* plane(int index) const { return memory_.data() + index * padded_; }

    void gather(const Stack& stack, const Batch& batch, Lanes* to) const {
        float* rows = memory_.floats();
        for (int i = 0; i < kLanes; ++i) {
            read_kernel<kSimd>(stack, batch.spot[i], 0, 0, stack.box, rows + i * padded_, stack.box.columns);
        }
        for (int i = 0; i < padded_; i += kLanes) transpose(rows + i, padded_, to + i);
    }

    void gather(const Map& map, const Batch& batch, Lanes* to) const {
        if (map.pixels.data) return gather(map.pixels, batch, to);
        for (int i = 0; i < pixels_; ++i) to[i] = map.typical;
    }

    /// The count at which each box is clipped. Shot noise rarely gives three bright pixels the same whole number, so
    /// such a plateau shows a saturation level that nobody stated.
    Lanes find_ceiling(const Lanes* counts) const {
        Lanes top = -kUnusable, ties = 0;
        for (int i = 0; i < pixels_; ++i) top = max(counts[i], top);
        const Lanes peak = (top - camera_.offset.typical) * camera_.photons_per_count.typical;
        const LaneMask suspect = peak > kPlateauPhotons && round(top) == top;
        if (!any(suspect)) return camera_.saturation;
        for (int i = 0; i < pixels_; ++i) ties += select(counts[i] == top, 1, 0);
        return select(suspect && ties >= 3, min(top, camera_.saturation), camera_.saturation);
    }

    const Stack& spots_;
    const Camera& camera_;
    int pixels_, padded_;
    bool mapped_;
    Buffer<Lanes> memory_;  // planes of one box each; the first holds the boxes side by side before they are turned
};

}  // namespace punctum::PUNCTUM_ISA
