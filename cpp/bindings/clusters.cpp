#include "punctum/clusters.hpp"

#include "points.hpp"

namespace punctum::bindings {
namespace {

template <auto Search>
Packed<int> for_each_row(const Columns& positions, double radius, int count, int threads) {
    const Points points = to_points(positions, {});
    auto result = zeros<int>({points.size});
    {
        const py::gil_scoped_release released;
        Search(points, radius, count, interruptible(threads), result.mutable_data());
    }
    return result;
}

const Bindings kBindings([](py::module_& parent) {
    auto module = parent.def_submodule("clusters");
    module.def("count_neighbours", &for_each_row<count_neighbours>, "positions"_a, "radius"_a, "most"_a, "threads"_a);
    module.def("dbscan", &for_each_row<dbscan>, "positions"_a, "radius"_a, "min_points"_a, "threads"_a);
});

}  // namespace
}  // namespace punctum::bindings
