// Runs the solver on crowds, one per lane, with the emitters around each as a known background.
#include "kernels/crowd.hpp"

#include "kernels/loader.hpp"
#include "punctum/engine/goodness.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;
constexpr int N = Crowd::kCount;

class CrowdFitter {
public:
    CrowdFitter(const Crowd& crowd, const CrowdJob& job, const DevianceMoments& moments)
        : crowd_(crowd),
          job_(job),
          moments_(moments),
          box_(job.boxes.box),
          settings_(job.settings),
          load_(job.boxes, job.camera),
          scratch_(crowd.scratch_size(box_) + job.fixed_kind->member_scratch) {
        settings_.free = crowd.free();
    }

    [[gnu::flatten]] void run() {
        for (std::ptrdiff_t next = 0; next < job_.boxes.size;) {
            batch_.fill(next, job_.boxes.size, [](std::ptrdiff_t) { return true; });
            batch_.pad();
            const Readings<Lanes> data = load_(batch_);
            subtract_fixed(data);
            const ShiftedPoisson<Lanes> law(data);
            Progress<Lanes, N> fit;
            for (int p = 0; p < N; ++p) fit.theta[p] = gather([&](const CrowdFit& entry) { return entry.theta[p]; });
            solve(crowd_, law, settings_, 0, fit, scratch_.data());
            report(law, fit);
        }
    }

private:
    /// One value from the fit in each lane.
    template <class Read>
    Lanes gather(Read&& read) const {
        Lanes values = 0;
        for (int i = 0; i < kLanes; ++i) set_lane(values, i, read(job_.fits[batch_.spot[i]]));
        return values;
    }

    /// A known mean leaves the reading and joins the shift, which gives the same likelihood.
    [[gnu::noinline, gnu::flatten]] void subtract_fixed(const Readings<Lanes>& data) const {
        const Crowd& kind = *job_.fixed_kind;
        const Lanes fixed_count = gather([](const CrowdFit& entry) { return float(entry.fixed_count); });
        for (int k = 0; any(fixed_count > k); ++k) {
            Lanes theta[N];
            for (int p = 0; p < kind.parameters_per_emitter; ++p) {
                theta[p] = gather([&](const CrowdFit& entry) {
                    if (k < entry.fixed_count) {
                        return job_.fixed[(entry.first_fixed + k) * kind.parameters_per_emitter + p];
                    }
                    // A lane with fewer fixed emitters gets a dark one, at a valid place.
                    return p == kPhotons ? 0 : entry.theta[kX];
                });
                if (p >= kShape) theta[p] = select(fixed_count > k, theta[p], kind.limits[p].start);
            }
            visit_member(kind.member, theta, box_, scratch_.data(), [&](int pixel, const Lanes& light, const auto&) {
                data.photons[pixel] -= max(light, 0);
                data.shift[pixel] += max(light, 0);
            });
        }
    }

    [[gnu::noinline, gnu::flatten]] void report(const ShiftedPoisson<Lanes>& law, const Progress<Lanes, N>& fit) const {
        const CrowdImage<Lanes> image = crowd_.at(fit.theta, box_, scratch_.data());
        const Assessment<Lanes, N> result = assess(image, law, settings_.free, moments_);
        const Vector<Lanes, N> variances = law.covariance(image, result.factor).diagonal();
        Lanes errors[N];
        Lanes peak_x = 0, peak_y = 0;
        for (int p = 0; p < N; ++p) errors[p] = select(result.factor.singular(), __builtin_inff(), sqrt(variances[p]));
        const Lanes tilt = tilt_gain(law, [&](int pixel) { return image.mean[pixel]; });
        find_peak(law, image, peak_x, peak_y);
        for (int i = 0; i < batch_.size; ++i) {
            CrowdFit& entry = job_.fits[batch_.spot[i]];
            for (int p = 0; p < N; ++p) {
                entry.theta[p] = lane(fit.theta[p], i);
                entry.error[p] = lane(errors[p], i);
            }
            entry.tilt_gain = lane(tilt, i);
            entry.deviance = lane(result.deviance, i);
            entry.p_value = lane(result.p_value, i);
            entry.usable_pixels = lane(law.data.usable, i);
            entry.iterations = lane(fit.iterations, i);
            entry.is_converged = lane(fit.converged, i);
            entry.peak_x = lane(peak_x, i);
            entry.peak_y = lane(peak_y, i);
        }
    }

    /// The maximum of the residual over its noise, smoothed by [1 2 1] along each axis.
    void find_peak(const ShiftedPoisson<Lanes>& law, const CrowdImage<Lanes>& image, Lanes& x, Lanes& y) const {
        Lanes* scores = image.gradients;  // the gradients have served, so their memory is reused
        for (int pixel = 0; pixel < image.pixels; ++pixel) {
            const Term<Lanes> at = law(pixel, image.mean[pixel]);
            scores[pixel] = at.residual * sqrt(at.weight);
        }
        Lanes best = -kUnusable;
        for (int row = 1; row + 1 < box_.rows; ++row) {
            const auto down = [&](int column) {
                const Lanes* at = scores + row * box_.columns + column;
                return at[-box_.columns] + 2 * at[0] + at[box_.columns];
            };
            Lanes before = down(0);
            Lanes here = down(1);
            for (int column = 1; column + 1 < box_.columns; ++column) {
                const Lanes after = down(column + 1);
                const Lanes smooth = before + 2 * here + after;
                x = select(smooth > best, column + 0.5f, x);
                y = select(smooth > best, row + 0.5f, y);
                best = max(smooth, best);
                before = here;
                here = after;
            }
        }
    }

    const Crowd& crowd_;
    const CrowdJob& job_;
    const DevianceMoments& moments_;
    const Box box_;
    SolverSettings settings_;
    const Loader load_;
    const Buffer<Lanes> scratch_;
    Batch batch_;
};

}  // namespace

template <Simd>
void crowd_kernel(const Crowd& crowd, const CrowdJob& job, const DevianceMoments& moments) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    CrowdFitter(crowd, job, moments).run();
}

template void crowd_kernel<kSimd>(const Crowd&, const CrowdJob&, const DevianceMoments&);

}  // namespace punctum
