// Linking molecules that move, and the likelihood of their jumps.
#include "punctum/tracking.hpp"

#include "points.hpp"

namespace punctum::bindings {
namespace {

using Kinds = std::vector<std::tuple<int, double, double, double>>;
using Whole = Packed<std::int64_t>;

template <class T>
Packed<T> to_array(const std::vector<T>& values) {
    return Packed<T>(std::ssize(values), values.data());
}

std::vector<JumpKind> to_kinds(const Kinds& tuples) {
    std::vector<JumpKind> kinds;
    for (const auto& [lag, share, lateral, axial] : tuples) kinds.push_back({lag, share, lateral, axial});
    return kinds;
}

Packed<double> shares_around(const Whole& columns, const Whole& rows, int pooled) {
    return to_array(without_gil([&] { return local_shares(to_span(columns), to_span(rows), pooled); }));
}

TrackLinker make_linker(const Columns& positions, const Columns& errors, const Whole& frames,
                        const Packed<double>& density, const Kinds& kinds, const std::vector<double>& reaches,
                        double most_strangers, double least_odds) {
    const Points points = to_points(positions, errors, frames);
    const double* densities = column(density, points.size);
    const LinkSearch search{reaches, most_strangers, least_odds};
    return without_gil([&] { return TrackLinker(points, densities, search, to_kinds(kinds), interruptible(1)); });
}

void reweigh(TrackLinker& linker, const Kinds& kinds) {
    without_gil([&] { linker.reweigh(to_kinds(kinds)); });
}

void propagate(TrackLinker& linker, int sweeps) {
    without_gil([&] { linker.propagate(sweeps, interruptible(1)); });
}

std::vector<JumpTally> tally(const TrackLinker& linker, const Packed<bool>& is_counted) {
    return without_gil([&] { return linker.tally(to_span(is_counted)); });
}

/// Returns each row's track, the row before it there, and the probability of that link.
std::tuple<Packed<int>, Packed<int>, Packed<double>> likeliest(const TrackLinker& linker) {
    const Tracks tracks = without_gil([&] { return linker.likeliest(); });
    return {to_array(tracks.track), to_array(tracks.previous), to_array(tracks.probability)};
}

Packed<int> drawn(const TrackLinker& linker, std::uint64_t seed) {
    return to_array(without_gil([&] { return linker.drawn(seed, interruptible(1)).track; }));
}

/// Returns each run's log likelihood, its scores [run, parameter] and its information [run, parameter, parameter].
std::tuple<Packed<double>, Packed<double>, Packed<double>> likelihood_of_runs(
    const Columns& positions, const Columns& errors, const Whole& frames, const Whole& firsts, const Whole& lasts,
    const Packed<double>& spreads, double blur, double coherence, double lateral_factor, double axial_factor) {
    const Points points = to_points(positions, errors, frames);
    const JumpModel model{blur, coherence, lateral_factor, axial_factor};
    const py::ssize_t runs = firsts.size();
    const std::int64_t* first = column(firsts, runs);
    const std::int64_t* last = column(lasts, runs);
    const double* spread = column(spreads, runs);
    Packed<double> values(runs), scores({runs, py::ssize_t(3)}), information({runs, py::ssize_t(3), py::ssize_t(3)});
    double* value = values.mutable_data();
    double* score = scores.mutable_data();
    double* entry = information.mutable_data();
    without_gil([&] {
        for (py::ssize_t run = 0; run < runs; ++run) {
            const JumpLikelihood own = jump_likelihood(points, first[run], last[run], spread[run], model);
            value[run] = own.value;
            score = std::ranges::copy(own.score, score).out;
            for (const auto& line : own.information) entry = std::ranges::copy(line, entry).out;
        }
    });
    return {values, scores, information};
}

}  // namespace

void bind_tracking(py::module_ module) {
    py::class_<JumpTally>(module, "JumpTally")
        .def_readonly("links", &JumpTally::links)
        .def_readonly("squares", &JumpTally::squares)
        .def_readonly("evidence", &JumpTally::evidence)
        .def_readonly("lateral_score", &JumpTally::lateral_score)
        .def_readonly("lateral_information", &JumpTally::lateral_information)
        .def_readonly("axial_score", &JumpTally::axial_score)
        .def_readonly("axial_information", &JumpTally::axial_information);
    py::class_<TrackLinker>(module, "Linker")
        .def(py::init(&make_linker), "positions"_a, "errors"_a, "frames"_a, "density"_a, "kinds"_a, "reaches"_a,
             "most_strangers"_a, "least_odds"_a)
        .def("reweigh", &reweigh, "kinds"_a)
        .def("propagate", &propagate, "sweeps"_a)
        .def("log_total_odds", &TrackLinker::log_total_odds, py::call_guard<py::gil_scoped_release>())
        .def("tally", &tally, "is_counted"_a)
        .def("likeliest", &likeliest)
        .def("drawn", &drawn, "seed"_a);
    module.def("local_shares", &shares_around, "columns"_a, "rows"_a, "pooled"_a);
    module.def("jump_likelihood", &likelihood_of_runs, "positions"_a, "errors"_a, "frames"_a, "firsts"_a, "lasts"_a,
               "spreads"_a, "blur"_a, "coherence"_a, "lateral_factor"_a, "axial_factor"_a);
}

}  // namespace punctum::bindings
