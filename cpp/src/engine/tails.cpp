// Resumes fits of a Gaussian in float64 where a photon lies far out in its tail.
#include "engine/tails.hpp"

#include <vector>

#include "kernels/load.hpp"
#include "punctum/noise/shifted_poisson.hpp"

namespace punctum {
namespace {

constexpr double kFaint = 1000 * kLeastShift;  // the least shift distorts the weights of smaller means
constexpr double kNoShift = 1e-200;            // it only keeps the weights finite

/// Goes on with one spot's fit, if it has a photon where the mean is faint.
template <class Model>
void resume(const Model& model, const FitJob& job, std::ptrdiff_t spot, const Readings<double>& data, double* scratch) {
    constexpr int N = Model::kCount;
    const auto value = [&](int column) -> float& { return job.out.values[column * job.out.stride + spot]; };
    Progress<double, N> fit;
    for (int p = 0; p < N; ++p) fit.theta[p] = value(2 * p);
    bool has_stray_photon = false;
    model.at(fit.theta, data.box, scratch).for_each([&](int pixel, double mean, const auto&) {
        if (!data.is_usable(pixel)) return;
        has_stray_photon |= mean < kFaint && data.photons[pixel] > kFaint;
        data.shift[pixel] = kNoShift;
    });
    if (!has_stray_photon) return;

    const ShiftedPoisson<double> law(data);
    const SolverSettings& settings = job.settings.solver;
    fit.iterations = job.out.iterations[spot];
    solve(model, law, settings, 0, fit, scratch);
    const auto image = model.at(fit.theta, data.box, scratch);
    const Matrix<double, N> covariance =
        law.covariance(image, Ldlt<double, N>(accumulate(image, law).fisher, settings.free));
    for (int p = 0; p < N; ++p) {
        value(2 * p) = float(fit.theta[p]);
        value(2 * p + 1) = float(sqrt(covariance(p, p)));
    }
    job.out.iterations[spot] = int(fit.iterations);
    const double x = fit.theta[kX];
    const double y = fit.theta[kY];
    if (fit.converged == 0) job.out.status[spot] = Status::not_converged;
    if (!(x >= 0 && x <= data.box.columns && y >= 0 && y <= data.box.rows)) job.out.status[spot] = Status::outside;
}

/// Resumes a Gaussian's fits whose background is fixed at zero.
template <class Model>
    requires requires(Model gaussian) { gaussian.widths; }
void follow(const Model& model, const FitJob& job, Range spots) {
    constexpr int kLast = kBackground<Model>;
    if (job.settings.solver.free >> kLast & 1) return;
    const Box box = job.spots.box;
    std::vector<double> photons;
    std::vector<double> shifts;
    std::vector<double> scratch(model.scratch_size(box));
    for (std::ptrdiff_t spot = spots.begin; spot < spots.end; ++spot) {
        if (job.only && !job.only[spot]) continue;
        if (job.out.status[spot] != Status::ok || job.out.values[2 * kLast * job.out.stride + spot] >= kFaint) continue;
        if (photons.empty()) {
            photons.resize((spots.end - spots.begin) * box.pixels());
            shifts.resize(photons.size());
            with_simd(
                [&](auto simd) { load_kernel<simd>(job.spots, job.camera, spots, photons.data(), shifts.data()); });
        }
        const std::ptrdiff_t first = (spot - spots.begin) * box.pixels();
        resume(model, job, spot, {box, &photons[first], &shifts[first], job.camera.excess, 0, 0, 0}, scratch.data());
    }
}

/// No other model has tails that vanish so fast.
void follow(const auto&, const FitJob&, Range) {}

}  // namespace

void follow_tails(const Psf& psf, const FitJob& job, Range spots) {
    const Map& noise = job.camera.read_variance;
    if (job.settings.estimator != Estimator::shifted_poisson || noise.typical > 0 || noise.pixels.data) return;
    std::visit([&](const auto& model) { follow(model, job, spots); }, psf);
}

}  // namespace punctum
