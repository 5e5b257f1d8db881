#include "punctum/blinks.hpp"

#include "points.hpp"

namespace punctum::bindings {
namespace {

struct Linked : Blinks {
    py::ssize_t table_size;
};

Linked link_points(const Columns& positions, const Columns& errors, const Packed<std::int64_t>& frames, double reach,
                   double chi_square, std::int64_t least_lag, std::int64_t most_lag, int longest) {
    const Points points = to_points(positions, errors, frames);
    const py::gil_scoped_release released;
    return {link(points, {reach, chi_square, least_lag, most_lag, longest}, interruptible(1)), points.size};
}

py::tuple add_up_column(const Linked& blinks, const Packed<double>& values,
                        const std::optional<Packed<double>>& errors) {
    auto sums = zeros<double>({std::ssize(blinks.detections)}), weights = zeros<double>({sums.size()});
    const double *value = column(values, blinks.table_size), *error = column(errors, blinks.table_size);
    {
        const py::gil_scoped_release released;
        add_up(blinks, value, error, sums.mutable_data(), weights.mutable_data());
    }
    return py::make_tuple(sums, weights);
}

const Bindings kBindings([](py::module_& parent) {
    auto module = parent.def_submodule("blinks");
    py::class_<Linked> blinks(module, "Blinks");
    const auto view = [&](const char* name, std::vector<int> Blinks::* member) {
        blinks.def_property_readonly(name, [member](const py::object& self) {
            const std::vector<int>& values = self.cast<const Linked&>().*member;
            Packed<int> array(std::ssize(values), values.data(), self);
            array.attr("setflags")("write"_a = false);
            return array;
        });
    };
    view("row", &Blinks::row);
    view("previous", &Blinks::previous);
    view("blink", &Blinks::blink);
    view("first_row", &Blinks::first_row);
    view("last_row", &Blinks::last_row);
    view("detections", &Blinks::detections);
    blinks.def("add_up", &add_up_column, "values"_a, "errors"_a = py::none());
    module.def("link", &link_points, "positions"_a, "errors"_a, "frames"_a, "reach"_a, "chi_square"_a, "least_lag"_a,
               "most_lag"_a, "longest"_a);
});

}  // namespace
}  // namespace punctum::bindings
