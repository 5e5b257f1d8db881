// Finding particles, aligning them, and fitting rings. A struct of doubles is a row of an array.
#include "punctum/particles.hpp"

#include "points.hpp"

namespace punctum::bindings {
namespace {

using namespace punctum::particles;
using Doubles = Packed<double>;
using Longs = Packed<std::int64_t>;

template <class Row>
constexpr py::ssize_t kWidth = sizeof(Row) / sizeof(double);

template <class Row>
std::span<const Row> rows_of(const Doubles& array) {
    if (array.ndim() != 2 || array.shape(1) != kWidth<Row>) throw std::invalid_argument("an array has the wrong width");
    return {reinterpret_cast<const Row*>(array.data()), std::size_t(array.shape(0))};
}

/// A new array, and the view through which the core fills it.
template <class Row>
struct Result {
    Doubles array;
    std::span<Row> rows;

    explicit Result(std::size_t size)
        : array(zeros<double>({py::ssize_t(size), kWidth<Row>})),
          rows(reinterpret_cast<Row*>(array.mutable_data()), size) {}
    explicit Result(std::span<const Row> start) : Result(start.size()) { std::ranges::copy(start, rows.begin()); }
};

template <class T>
std::span<T> writable(Packed<T>& array) {
    return {array.mutable_data(), std::size_t(array.size())};
}

template <class T>
Stamp<T> to_stamp(const Packed<T>& square) {
    return {to_span(square), square.ndim() == 2 ? int(square.shape(0) / 2) : -1};
}

std::tuple<Longs, Doubles> peaks(const Longs& keys, const Doubles& values, const Doubles& kernel, double least,
                                 int threads) {
    const SparseImage image{to_span(keys), to_span(values)};
    const auto found =
        without_gil([&] { return filtered_peaks(image, to_stamp(kernel), least, interruptible(threads)); });
    Longs places(std::ssize(found));
    Doubles heights(std::ssize(found));
    std::ranges::transform(found, places.mutable_data(), &Peak::key);
    std::ranges::transform(found, heights.mutable_data(), &Peak::height);
    return {places, heights};
}

Doubles zone_sums(const Longs& keys, const Doubles& values, const Longs& centres, const Packed<int>& zones, int count,
                  int threads) {
    const SparseImage image{to_span(keys), to_span(values)};
    auto sums = zeros<double>({centres.size(), count});
    const auto out = writable(sums);
    without_gil([&] { sum_zones(image, to_span(centres), to_stamp(zones), count, interruptible(threads), out); });
    return sums;
}

Packed<int> holding_discs(const Doubles& centres, double radius, const Doubles& places) {
    const auto rows = rows_of<Place>(places);
    auto found = zeros<int>({std::ssize(rows), 2});
    const std::span out(reinterpret_cast<HoldingDiscs*>(found.mutable_data()), rows.size());
    without_gil([&] { find_discs(rows_of<Place>(centres), radius, rows, out); });
    return found;
}

Packed<int> blob_labels(const Doubles& points, const Longs& starts, int threads) {
    const auto rows = rows_of<Triple>(points);
    auto labels = zeros<int>({std::ssize(rows)});
    const auto out = writable(labels);
    without_gil([&] { gather_blobs(rows, {to_span(starts)}, interruptible(threads), out); });
    return labels;
}

std::tuple<Doubles, Doubles> aligned(const Doubles& others, const Doubles& blobs, const Longs& starts,
                                     const Doubles& turns, const Doubles& start_poses, bool is_flat, double radius,
                                     double blur, double coarse_blur, double floor, int threads) {
    const Reference reference{rows_of<Blob>(others), is_flat, radius, blur, coarse_blur, floor};
    const Result<Pose> poses(rows_of<Pose>(start_poses));
    auto scores = zeros<double>({std::ssize(poses.rows)});
    const auto out = writable(scores);
    without_gil([&] {
        align(reference, rows_of<Blob>(blobs), {to_span(starts)}, rows_of<Rotation>(turns), interruptible(threads),
              poses.rows, out);
    });
    return {poses.array, scores};
}

std::tuple<Doubles, Doubles, Doubles> ring_poses(const Doubles& blinks, const Longs& starts, const Doubles& start_poses,
                                                 int steps, int threads, bool is_flat, double radius, double separation,
                                                 double radial_variance, double axial_variance, double tilt_variance,
                                                 double ring_blinks, double strays, double stray_variance) {
    const RingModel model{is_flat,       radius,      separation, radial_variance, axial_variance,
                          tilt_variance, ring_blinks, strays,     stray_variance};
    const auto rows = rows_of<Blink>(blinks);
    const Result<RingPose> poses(rows_of<RingPose>(start_poses));
    const Result<RingEvidence> evidence(poses.rows.size());
    const Result<RingBlink> placed(rows.size());
    without_gil([&] {
        fit_ring_poses(model, rows, {to_span(starts)}, steps, interruptible(threads), poses.rows, evidence.rows,
                       placed.rows);
    });
    return {poses.array, evidence.array, placed.array};
}

void corner_sweep(const Doubles& blinks, const Longs& starts, int corners, double lobe, const Doubles& phases,
                  const Doubles& gains, const Doubles& uniform, Packed<int>& labels) {
    const auto out = writable(labels);
    without_gil([&] {
        sample_corners(rows_of<ArcBlink>(blinks), {to_span(starts)}, corners, lobe, to_span(phases), to_span(gains),
                       to_span(uniform), out);
    });
}

}  // namespace

void bind_particles(py::module_ module) {
    module.attr("ROW") = SparseImage::kRow;
    module.def("filtered_peaks", &peaks, "keys"_a, "values"_a, "kernel"_a, "least"_a, "threads"_a);
    module.def("sum_zones", &zone_sums, "keys"_a, "values"_a, "centres"_a, "zones"_a, "count"_a, "threads"_a);
    module.def("find_discs", &holding_discs, "centres"_a, "radius"_a, "places"_a);
    module.def("gather_blobs", &blob_labels, "points"_a, "starts"_a, "threads"_a);
    module.def("align", &aligned, "reference"_a, "blobs"_a, "starts"_a, "turns"_a, "poses"_a, "is_flat"_a, "radius"_a,
               "blur"_a, "coarse_blur"_a, "floor"_a, "threads"_a);
    module.def("fit_ring_poses", &ring_poses, "blinks"_a, "starts"_a, "poses"_a, "steps"_a, "threads"_a, "is_flat"_a,
               "radius"_a, "separation"_a, "radial_variance"_a, "axial_variance"_a, "tilt_variance"_a, "ring_blinks"_a,
               "strays"_a, "stray_variance"_a);
    module.def("sample_corners", &corner_sweep, "blinks"_a, "starts"_a, "corners"_a, "lobe"_a, "phases"_a, "gains"_a,
               "uniform"_a, "labels"_a.noconvert());
}

}  // namespace punctum::bindings
