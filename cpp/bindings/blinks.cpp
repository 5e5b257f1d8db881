// Linking localizations into blinks.
#include "punctum/blinks.hpp"

#include "points.hpp"

namespace punctum::bindings {
namespace {

/// Blinks that know how many rows their table has, so that a column can be checked.
struct Linked : Blinks {
    py::ssize_t table_size;
};

Linked link_points(const Columns& positions, const Columns& errors, const Packed<std::int64_t>& frames, double reach,
                   double chi_square, std::int64_t least_lag, std::int64_t most_lag, int longest) {
    const Points points = to_points(positions, errors, frames);
    const LinkRule rule{
        .reach = reach, .chi_square = chi_square, .least_lag = least_lag, .most_lag = most_lag, .longest = longest};
    return {without_gil([&] { return link(points, rule, interruptible(1)); }), points.size};
}

/// Returns each blink's weighted sum, and the sum of its weights.
std::tuple<Packed<double>, Packed<double>> add_up_column(const Linked& blinks, const Packed<double>& values,
                                                         const std::optional<Packed<double>>& errors) {
    auto sums = zeros<double>({std::ssize(blinks.detections)});
    auto weights = zeros<double>({std::ssize(blinks.detections)});
    const double* value = column(values, blinks.table_size);
    const double* error = column(errors, blinks.table_size);
    without_gil([&] { add_up(blinks, value, error, sums.mutable_data(), weights.mutable_data()); });
    return {sums, weights};
}

}  // namespace

void bind_blinks(py::module_ module) {
    py::class_<Linked> blinks(module, "Blinks");
    const auto bind_column = [&](const char* name, std::vector<int> Blinks::* member) {
        blinks.def_property_readonly(name, [member](const py::object& self) {
            const std::vector<int>& values = self.cast<const Linked&>().*member;
            Packed<int> array(std::ssize(values), values.data(), self);
            array.attr("setflags")("write"_a = false);
            return array;
        });
    };
    bind_column("row", &Blinks::row);
    bind_column("previous", &Blinks::previous);
    bind_column("blink", &Blinks::blink);
    bind_column("first_row", &Blinks::first_row);
    bind_column("last_row", &Blinks::last_row);
    bind_column("detections", &Blinks::detections);
    blinks.def("add_up", &add_up_column, "values"_a, "errors"_a = py::none());
    module.def("link", &link_points, "positions"_a, "errors"_a, "frames"_a, "reach"_a, "chi_square"_a, "least_lag"_a,
               "most_lag"_a, "longest"_a);
}

}  // namespace punctum::bindings
