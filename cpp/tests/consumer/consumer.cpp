// Uses Eigen beside the library, so that the linker sees two copies of its functions, compiled with different options.
#include <cstdio>
#include <punctum/dwell.hpp>
#include <punctum/punctum.hpp>

int main() {
    using namespace punctum;
    Eigen::MatrixXd own = Eigen::MatrixXd::Identity(40, 40);
    own = own * own;
    own.conservativeResize(30, 30);

    const SeriesTable series(30, 0, 1e-6);
    const FixedAiry airy{{series.view(), 1.1, 1.1, 0}};
    const std::vector<double> frame = expected_image(airy, {20, 20}, {8.3, 9.6, 1000, 10});
    const Fits found = localize_frames(airy, view_images(frame, {20, 20}), {}, {});
    const dwell::Sample dwells{{{1, 3, true}, {4, 2, true}, {9, 1, false}}, false};
    const double rate = std::exp(dwell::fit(dwells, 2)[0].parameters[1]);
    const double x = found.size() ? found.x(0).value : 0;

    std::printf("x = %.3f, rate = %.3f\n", x, rate);
    return own.trace() == 30 && std::abs(x - 8.3) < 0.01 && std::abs(rate - 0.25) < 1e-6 ? 0 : 1;
}
