// The mixture of dyes. A dye is a row of an array, with the members of `Dye` as its columns.
#include "punctum/colours.hpp"

#include "convert.hpp"

namespace punctum::bindings {
namespace {

using namespace punctum::colours;
using Doubles = Packed<double>;
using Singles = Packed<float>;

constexpr py::ssize_t kDyeWidth = sizeof(Dye) / sizeof(double);

std::vector<Dye> to_dyes(const Doubles& array) {
    if (array.ndim() != 2 || array.shape(1) != kDyeWidth) throw std::invalid_argument("an array has the wrong width");
    const Dye* first = reinterpret_cast<const Dye*>(array.data());
    return {first, first + array.shape(0)};
}

/// Returns the dyes, the log likelihood and the doubt.
std::tuple<Doubles, double, double> fitted(const Singles& ratios, const Singles& variances, const Doubles& start,
                                           double floor_width, bool shares_spread) {
    std::vector<Dye> dyes = to_dyes(start);
    const Rows rows{to_span(ratios), to_span(variances)};
    const auto fit = without_gil([&] { return fit_mixture(rows, dyes, floor_width, shares_spread); });
    return {Doubles({start.shape(0), kDyeWidth}, reinterpret_cast<double*>(dyes.data())), fit.log_likelihood,
            fit.doubt};
}

Doubles gains(const Singles& ratios, const Singles& variances, const Doubles& dyes, double floor_width,
              const Doubles& places, const Doubles& shares) {
    const Rows rows{to_span(ratios), to_span(variances)};
    Doubles result({places.size(), shares.size()});
    const std::span out(result.mutable_data(), result.size());
    without_gil([&] { gains_of_peaks(rows, to_dyes(dyes), floor_width, to_span(places), to_span(shares), out); });
    return result;
}

/// Returns the verdicts and the confusion.
std::tuple<Packed<std::int8_t>, Doubles> judged(const Singles& ratios, const Singles& variances, const Doubles& mixture,
                                                double floor_width, double confidence, double farthest) {
    const Rows rows{to_span(ratios), to_span(variances)};
    const std::vector<Dye> dyes = to_dyes(mixture);
    Packed<std::int8_t> verdicts(ratios.size());
    Doubles confusion({mixture.shape(0), mixture.shape(0) + 1});
    const std::span of_rows(verdicts.mutable_data(), verdicts.size());
    const std::span of_dyes(confusion.mutable_data(), confusion.size());
    without_gil([&] { judge_rows(rows, dyes, floor_width, confidence, farthest, of_rows, of_dyes); });
    return {verdicts, confusion};
}

}  // namespace

void bind_colours(py::module_ module) {
    module.attr("MOST_DYES") = kMostDyes;
    module.def("fit_mixture", &fitted, "ratios"_a, "variances"_a, "dyes"_a, "floor_width"_a, "shares_spread"_a);
    module.def("gains_of_peaks", &gains, "ratios"_a, "variances"_a, "dyes"_a, "floor_width"_a, "places"_a, "shares"_a);
    module.def("judge_rows", &judged, "ratios"_a, "variances"_a, "dyes"_a, "floor_width"_a, "confidence"_a,
               "farthest"_a);
}

}  // namespace punctum::bindings
