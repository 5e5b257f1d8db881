// Dwell times, hidden Markov chains and bleaching steps.
#include <pybind11/eigen.h>

#include "convert.hpp"
#include "punctum/dwell.hpp"
#include "punctum/dye_counts.hpp"
#include "punctum/frame_paths.hpp"
#include "punctum/markov.hpp"

namespace punctum::bindings {
namespace {

using dwell::Parameters;
using dwell::Sample;

Parameters to_parameters(const Packed<double>& values) {
    if (values.size() > 2 * dwell::kMaxComponents) throw std::invalid_argument("too many parameters");
    return Eigen::Map<const Parameters>(values.data(), values.size());
}

Packed<double> to_array(const Parameters& values) { return Packed<double>(values.size(), values.data()); }

/// Returns the value, the gradient and the Hessian.
std::tuple<double, Packed<double>, Packed<double>> to_tuple(const dwell::Expansion& from) {
    const Packed<double> hessian({from.hessian.rows(), from.hessian.cols()}, from.hessian.data());
    return {from.value, to_array(from.gradient), hessian};
}

Sample make_sample(const Packed<double>& excess, const Packed<double>& count, const Packed<bool>& complete, bool frames,
                   double lower, double range, double slowest, double fastest) {
    if (count.size() != excess.size() || complete.size() != excess.size())
        throw std::invalid_argument("the columns differ in length");
    Sample sample{.rows = {}, .frames = frames, .lower = lower, .range = range, .slowest = slowest, .fastest = fastest};
    for (py::ssize_t i = 0; i < excess.size(); ++i) {
        sample.rows.push_back({excess.data()[i], count.data()[i], complete.data()[i]});
    }
    return sample;
}

/// Returns the log-likelihood and its gradient.
std::tuple<double, Packed<double>> chain_likelihood(const Packed<double>& initial, const Packed<double>& table,
                                                    const Packed<std::uint16_t>& symbols,
                                                    const Packed<std::int64_t>& starts, int threads) {
    const markov::Chain chain{to_span(initial), to_span(table), to_span(symbols), to_span(starts)};
    Packed<double> gradient(initial.size() + table.size());
    const std::span out(gradient.mutable_data(), gradient.size());
    const double value = without_gil([&] { return markov::log_likelihood(chain, out, interruptible(threads)); });
    return {value, gradient};
}

Packed<std::int8_t> decode(const Packed<double>& initial, const Packed<double>& table,
                           const Packed<std::uint16_t>& symbols, const Packed<std::int64_t>& starts,
                           const Packed<double>& parts, int threads) {
    const markov::Chain chain{to_span(initial), to_span(table), to_span(symbols), to_span(starts)};
    Packed<std::int8_t> states(symbols.size());
    const std::span out(states.mutable_data(), states.size());
    without_gil([&] { markov::decode(chain, to_span(parts), out, interruptible(threads)); });
    return states;
}

/// Returns the count in each frame, and the log-likelihood of each trace.
std::tuple<Packed<std::int8_t>, Packed<double>> decode_dyes(const Packed<double>& values,
                                                            const Packed<std::int64_t>& starts,
                                                            const Packed<double>& units, const Packed<double>& peaks,
                                                            double dark_variance, double variance_per_signal,
                                                            double spread, double darkening, double relighting,
                                                            int threads) {
    const dye_counts::Traces traces{to_span(values), to_span(starts), to_span(units), to_span(peaks)};
    const dye_counts::Dyes dyes{dark_variance, variance_per_signal, spread, darkening, relighting};
    Packed<std::int8_t> counts(values.size());
    Packed<double> scores(units.size());
    const std::span out_counts(counts.mutable_data(), counts.size());
    const std::span out_scores(scores.mutable_data(), scores.size());
    without_gil([&] { dye_counts::decode(traces, dyes, out_counts, out_scores, interruptible(threads)); });
    return {counts, scores};
}

void bind_dwells(py::module_& module) {
    module.attr("MAX_COMPONENTS") = dwell::kMaxComponents;
    py::class_<dwell::Mixture>(module, "Mixture")
        .def_property_readonly("parameters", [](const dwell::Mixture& fit) { return to_array(fit.parameters); })
        .def_readonly("log_likelihood", &dwell::Mixture::log_likelihood)
        .def_readonly("converged", &dwell::Mixture::converged);
    py::class_<Sample>(module, "Sample")
        .def(py::init(&make_sample), "excess"_a, "count"_a, "complete"_a, "frames"_a, "lower"_a, "range"_a, "slowest"_a,
             "fastest"_a)
        .def("fit", &dwell::fit, "components"_a, py::call_guard<py::gil_scoped_release>())
        .def(
            "log_likelihood",
            [](const Sample& self, const Packed<double>& at) {
                return to_tuple(log_likelihood(self, to_parameters(at)));
            },
            "at"_a)
        .def(
            "quantity",
            [](const Sample& self, const Packed<double>& at, int index) {
                return to_tuple(quantity(self, to_parameters(at), index));
            },
            "at"_a, "index"_a)
        .def(
            "em_step",
            [](const Sample& self, const Packed<double>& at) { return to_array(em_step(self, to_parameters(at))); },
            "at"_a)
        .def(
            "climb",
            [](const Sample& self, const Packed<double>& start, int quantity, double target, double stiffness) {
                return climb(self, to_parameters(start), {quantity, target, stiffness});
            },
            "start"_a, "quantity"_a = 0, "target"_a = 0, "stiffness"_a = 0);
}

void bind_chains(py::module_& module) {
    using markov::FramePaths;
    module.attr("MAX_STATES") = markov::kMaxStates;
    py::class_<FramePaths>(module, "FramePaths")
        .def(
            py::init([](const Packed<int>& edges, int nodes, int ends, const FramePaths::Matrix& generator, double step,
                        double unlit) { return FramePaths(to_span(edges), nodes, ends, generator, step, unlit); }),
            "edges"_a, "nodes"_a, "ends"_a, "generator"_a, "step"_a, "unlit"_a)
        .def("chances", &FramePaths::chances)
        .def("back", &FramePaths::back, "gradient"_a);
    module.def("chain_likelihood", &chain_likelihood, "initial"_a, "table"_a, "symbols"_a.noconvert(),
               "starts"_a.noconvert(), "threads"_a);
    module.def("decode", &decode, "initial"_a, "table"_a, "symbols"_a.noconvert(), "starts"_a.noconvert(), "parts"_a,
               "threads"_a);
}

}  // namespace

void bind_kinetics(py::module_ module) {
    bind_dwells(module);
    bind_chains(module);
    module.attr("MAX_DYES") = dye_counts::kMaxDyes;
    module.def("decode_dyes", &decode_dyes, "values"_a, "starts"_a.noconvert(), "units"_a, "peaks"_a, "dark_variance"_a,
               "variance_per_signal"_a, "spread"_a, "darkening"_a, "relighting"_a, "threads"_a);
}

}  // namespace punctum::bindings
