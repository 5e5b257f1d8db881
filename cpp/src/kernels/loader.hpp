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
    bool is_consecutive = false;  ///< the lanes are full, and their spots follow each other

    /// Takes spots from `next` on that are `wanted`, until the lanes are full or the spots run out.
    template <class Wanted>
    void fill(std::ptrdiff_t& next, std::ptrdiff_t end, Wanted&& wanted) {
        for (size = 0; size < kLanes && next < end; ++next) {
            if (wanted(next)) spot[size++] = next;
        }
        is_consecutive = size == kLanes && spot[kLanes - 1] - spot[0] == kLanes - 1;
    }

    /// Repeats the last spot in the lanes that are left.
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
        if (is_consecutive) {
            Value* run = column + spot[0];
            for (int i = 0; i < kLanes; ++i) run[i] = Value(lane(values, i));
        } else {
            for (int i = 0; i < size; ++i) column[spot[i]] = Value(lane(values, i));
        }
    }
};

/// Turns a batch of boxes into Readings, which stay valid until it is called again.
class Loader {
public:
    Loader(const Stack& spots, const Camera& camera)
        : spots_(spots),
          camera_(camera),
          pixels_(spots.box.pixels()),
          padded_(vectors_for(pixels_) * kLanes),
          has_maps_(camera.offset.pixels.data || camera.photons_per_count.pixels.data ||
                    camera.read_variance.pixels.data),
          memory_((has_maps_ ? kScales + 1 : kShifts + 1) * padded_) {
        for (int i = 0; i < padded_; ++i) memory_.data()[i] = 0;
    }

    Readings<Lanes> operator()(const Batch& batch) const {
        Lanes* photons = plane(kReadings);
        Lanes* shift = plane(kShifts);
        gather(spots_, batch, photons);
        const Lanes ceiling = find_ceiling(photons);
        const float to_shift = 1 / camera_.excess;
        Lanes total = 0;
        Lanes usable = 0;
        Lanes least_shift = kUnusable;
        const auto convert = [&](int i, Lanes offset, Lanes scale, Lanes variance) {
            const Lanes value = (photons[i] - offset) * scale;
            const LaneMask is_usable = photons[i] < ceiling && abs(value) < kBrightest && variance < kUnusable;
            shift[i] = select(is_usable, max(variance * to_shift, kLeastShift), kUnusable);
            photons[i] = value;
            total += select(is_usable, value, 0);
            usable += select(is_usable, 1, 0);
            least_shift = min(least_shift, shift[i]);
        };
        if (has_maps_) {
            gather(camera_.offset, batch, plane(kOffsets));
            gather(camera_.photons_per_count, batch, plane(kScales));
            gather(camera_.read_variance, batch, shift);
            for (int i = 0; i < pixels_; ++i) convert(i, plane(kOffsets)[i], plane(kScales)[i], shift[i]);
        } else {
            const Lanes offset = camera_.offset.typical;
            const Lanes scale = camera_.photons_per_count.typical;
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
    // A plateau is this many pixels that tie for the top count, at a level where shot noise makes ties rare.
    static constexpr int kPlateauPixels = 3;
    static constexpr float kPlateauPhotons = 200;

    /// The planes of working memory. The first holds the boxes side by side, before they are turned into the lanes.
    enum { kRows, kReadings, kShifts, kOffsets, kScales };

    Lanes* plane(int index) const { return memory_.data() + index * padded_; }

    void gather(const Stack& stack, const Batch& batch, Lanes* to) const {
        float* rows = reinterpret_cast<float*>(plane(kRows));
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
        Lanes top = -kUnusable;
        Lanes ties = 0;
        for (int i = 0; i < pixels_; ++i) top = max(counts[i], top);
        const Lanes peak = (top - camera_.offset.typical) * camera_.photons_per_count.typical;
        const LaneMask may_be_clipped = peak > kPlateauPhotons && round(top) == top;
        if (!any(may_be_clipped)) return camera_.saturation;
        for (int i = 0; i < pixels_; ++i) ties += select(counts[i] == top, 1, 0);
        return select(may_be_clipped && ties >= kPlateauPixels, min(top, camera_.saturation), camera_.saturation);
    }

    const Stack& spots_;
    const Camera& camera_;
    int pixels_, padded_;
    bool has_maps_;
    Buffer<Lanes> memory_;  // planes of one box each
};

}  // namespace punctum::PUNCTUM_ISA
