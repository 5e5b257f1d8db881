// Runs the solver over a range of spots, one per lane. Spots that need more iterations than their neighbours are put
// aside with their progress, and resumed together once they fill a batch.
//
// The files fit_*.cpp instantiate it, a few models each, so that they compile side by side.
#pragma once

#include "kernels/engine.hpp"
#include "kernels/loader.hpp"
#include "punctum/engine/goodness.hpp"
#include "punctum/engine/start.hpp"
#include "punctum/noise/exact.hpp"
#include "punctum/noise/least_squares.hpp"

namespace punctum {
namespace PUNCTUM_ISA {

/// Fits one model under one law. The exact law starts from the results that the shifted Poisson fit has written.
template <class Model, class Law>
class Fitter {
public:
    Fitter(const Model& model, const FitJob& job, const DevianceMoments& moments, const ExactTables* exact)
        : model_(model),
          job_(job),
          settings_(job.settings.solver),
          moments_(moments),
          exact_(exact),
          box_(job.spots.box),
          load_(job.spots, job.camera),
          scratch_(model.scratch_size(box_) + Start<Model, Lanes>::scratch_size(box_)),
          law_scratch_(kExact ? ExactLaw<Lanes>::scratch_size(box_) : 0),
          start_(model, box_, job.settings.centred, scratch_.data()) {}

    void run(Range spots) {
        const bool* only = job_.only;
        if constexpr (kExact) {
            if (job_.settings.estimator == Estimator::automatic) {
                choose_exact(spots);
                only = job_.out.exact;
            }
        }
        State fit, parked_fit;
        parked_fit.theta.setZero();
        Batch batch, parked;
        for (std::ptrdiff_t next = spots.begin; next < spots.end || parked.size > 0;) {
            const bool is_resumed = parked.size > kLanes - kStragglers || next == spots.end;
            if (is_resumed) {
                batch = parked;
                fit = parked_fit;
                parked.size = 0;
                batch.is_consecutive = false;
            } else {
                batch.fill(next, spots.end, [&](std::ptrdiff_t spot) { return !only || only[spot]; });
                if (batch.size == 0) continue;
            }
            batch.pad();

            const Law law = load(batch);
            if (!is_resumed) fit = start(batch, law);
            for (int i = batch.size; i < kLanes; ++i) set_lane(fit.converged, i, 1);
            iterate(law, next == spots.end && parked.size == 0 ? 0 : kStragglers, fit);
            if (count(fit.running(settings_)) < batch.size) report(batch, law, fit);

            for (unsigned rest = to_bits(fit.running(settings_)); rest; rest &= rest - 1) {
                const int from = __builtin_ctz(rest);
                const int to = parked.size++;
                parked.spot[to] = batch.spot[from];
                parked_fit.zip(fit, [&](Lanes& a, const Lanes& b) { set_lane(a, to, lane(b, from)); });
            }
        }
    }

private:
    static constexpr int N = Model::kCount;
    static constexpr int kStragglers = kLanes / 8;  // with more lanes running, iterating on beats a second load
    static constexpr bool kExact = std::is_same_v<Law, ExactLaw<Lanes>>;
    static_assert(N <= kMaxParameters);
    using State = Progress<Lanes, N>;

    // Each stage is compiled exactly once, so a spot meets the same instructions whichever way it takes.
    [[gnu::noinline, gnu::flatten]] Law load(const Batch& batch) const {
        if constexpr (kExact) {
            return Law(load_(batch), *exact_, law_scratch_.data());
        } else {
            return Law(load_(batch));
        }
    }

    /// Column 2 p holds parameter p as the shifted Poisson fit left it, and the next column its error.
    float* column(int index) const { return job_.out.values + index * job_.out.stride; }

    Parameters<Model, Lanes> fitted(const Batch& batch) const {
        Parameters<Model, Lanes> theta;
        for (int p = 0; p < N; ++p) theta[p] = batch.load(column(2 * p));
        return theta;
    }

    /// Marks the spots on which the exact law is worth its cost.
    void choose_exact(Range spots) const {
        const auto is_dim = [&](std::ptrdiff_t spot) {
            const bool is_wanted = !job_.only || job_.only[spot];
            job_.out.exact[spot] =
                is_wanted && column(2 * kBackground<Model>)[spot] < exact_->dim && job_.out.status[spot] == Status::ok;
            return job_.out.exact[spot];
        };
        Batch batch;
        for (std::ptrdiff_t next = spots.begin; next < spots.end;) {
            batch.fill(next, spots.end, is_dim);
            if (batch.size == 0) break;
            batch.pad();
            batch.store(select(gains_from_exact(batch), 1, 0), job_.out.exact);
        }
    }

    /// Whether the exact law would lower the variances of x and y by kWorthwhile, on average.
    [[gnu::noinline, gnu::flatten]] LaneMask gains_from_exact(const Batch& batch) const {
        constexpr int kDeepestSigmas = 5;  // read noise all but never takes a reading further below zero
        const Readings<Lanes> data = load_(batch);
        Lanes deepest = 0;  // a reading far below zero belies the read noise, on which the exact law leans
        const auto term = [&](int pixel, const Lanes& mean) {
            const Lanes noise = data.excess * data.shift[pixel];
            const Lanes reading = data.photons[pixel];
            deepest = min(deepest, reading * abs(reading) + kDeepestSigmas * kDeepestSigmas * noise);
            return Term<Lanes>{select(data.is_usable(pixel), rough_reciprocal(exact_->variance(mean, noise)), 0), 0};
        };
        const auto image = model_.at(fitted(batch), box_, scratch_.data());
        const Matrix<Lanes, N> covariance = Ldlt<Lanes, N>(accumulate(image, term).fisher, settings_.free).inverse();
        Lanes parameters = 0, variance_ratios = 0;
        for (int p = 0; p < N; ++p) {
            // The other parameters decide only if the position is fixed.
            if (p > kY && (settings_.free & kPositionMask)) break;
            if (!(settings_.free >> p & 1)) continue;
            const Lanes error = batch.load(column(2 * p + 1));
            parameters += 1;
            variance_ratios += covariance(p, p) / (error * error);
        }
        return parameters > kWorthwhile * variance_ratios && deepest >= 0;
    }

    [[gnu::noinline, gnu::flatten]] State start(const Batch& batch, const Law& law) const {
        State fit;
        if constexpr (kExact) {
            fit.theta = fitted(batch);
            fit.iterations = batch.load(job_.out.iterations);
            if (settings_.free >> kBackground<Model> & 1) {
                // The background could not leave zero. It starts a part of its error above, but by few photons.
                constexpr float kLiftInErrors = 0.2f;
                constexpr float kHighestLift = 0.1f;
                const Lanes error = batch.load(column(2 * kBackground<Model> + 1));
                Lanes& background = fit.theta[kBackground<Model>];
                background = max(background, min(kLiftInErrors * error, kHighestLift));
            }
            return fit;
        }
        Parameters<Model, Lanes> given = Parameters<Model, Lanes>::Zero();
        unsigned given_mask = 0;
        for (int p = 0; p < N; ++p) {
            const Given& initial = job_.initial[p];
            if (!initial.data) continue;
            given_mask |= 1u << p;
            given[p] = batch.load(initial.data, initial.stride);
        }
        fit.theta = start_(law.data, given, given_mask, settings_.free, scratch_.data());
        return fit;
    }

    [[gnu::noinline, gnu::flatten]] void iterate(const Law& law, int stragglers, State& fit) const {
        solve(model_, law, settings_, stragglers, fit, scratch_.data());
    }

    /// Writes every lane. A spot that is still running gets its real row later.
    [[gnu::noinline, gnu::flatten]] void report(const Batch& batch, const Law& law, const State& fit) const {
        const auto image = model_.at(fit.theta, box_, scratch_.data());
        const auto is_free = [&](int p) { return bool(settings_.free >> p & 1); };
        const LaneMask no_data = law.data.usable <= __builtin_popcount(settings_.free & ((1u << N) - 1));
        const auto write = [&](int index, Lanes values) { batch.store(select(no_data, kNaN, values), column(index)); };

        LaneMask is_weak, is_spike;
        const Ldlt<Lanes, N> factor = [&] {
            if constexpr (std::is_same_v<Law, ShiftedPoisson<Lanes>>) {
                const Assessment<Lanes, N> result = assess(image, law, settings_.free, moments_);
                write(2 * N, result.p_value);
                if (job_.out.deviance) batch.store(result.deviance, job_.out.deviance);
                if (job_.settings.least_evidence > 0) {
                    const Evidence<Lanes> evidence = weigh_evidence(law, result.deviance);
                    is_weak = !(evidence.against_slope >= job_.settings.least_evidence);
                    is_spike = evidence.against_spike < 0;
                }
                return result.factor;
            } else {
                return Ldlt<Lanes, N>(normal_equations(image, law, false).fisher, settings_.free);
            }
        }();
        const Matrix<Lanes, N> covariance = law.covariance(image, factor);
        const Vector<Lanes, N> variances = covariance.diagonal();
        if (job_.out.covariance) write_covariance(batch, covariance);

        LaneMask singular = factor.singular();
        LaneMask outside;
        LaneMask at_limit;
        for (int p = 0; p < N; ++p) singular = singular || !(abs(fit.theta[p]) + variances[p] < kUnusable);
        for (int p = 0; p < N; ++p) {
            const Lanes& value = fit.theta[p];
            write(2 * p, value);
            write(2 * p + 1, is_free(p) ? select(singular, kInfinity, sqrt(variances[p])) : 0);
            if (!is_free(p) || p == kBackground<Model>) continue;
            if (p == kPhotons) {
                is_weak = is_weak || value * value <= variances[p];
            } else if (p < kPhotons) {
                outside = outside || value < 0 || value > (p == kX ? box_.columns : box_.rows);
            } else {
                at_limit = at_limit || model_.shape(p, box_).is_at_limit(value);
            }
        }

        Lanes status = int(Status::ok);
        const auto flag = [&](LaneMask where, Status reason) { status = select(where, int(reason), status); };
        flag(fit.converged == 0, Status::not_converged);  // later reasons explain earlier ones, and replace them
        flag(singular, Status::singular);
        flag(at_limit, Status::at_limit);
        flag(outside, Status::outside);
        flag(is_spike, Status::spike);
        flag(is_weak, Status::no_spot);
        flag(no_data, Status::no_data);
        batch.store(status, reinterpret_cast<std::int8_t*>(job_.out.status));
        batch.store(fit.iterations, job_.out.iterations);
    }

    [[gnu::noinline]] void write_covariance(const Batch& batch, Matrix<Lanes, N> covariance) const {
        for (int i = 0; i < N * N; ++i) batch.store(covariance.data()[i], job_.out.covariance + i * job_.out.stride);
    }

    static constexpr float kNaN = __builtin_nanf("");
    static constexpr float kInfinity = __builtin_inff();

    const Model model_;
    const FitJob& job_;
    const SolverSettings settings_;
    const DevianceMoments& moments_;
    const ExactTables* exact_;
    const Box box_;
    const Loader load_;
    const Buffer<Lanes> scratch_, law_scratch_;
    const Start<Model, Lanes> start_;
};

}  // namespace PUNCTUM_ISA

template <Simd, class Model>
void fit_model(const Model& model, const FitJob& job, const DevianceMoments& moments, const ExactTables* exact,
               Range spots) {
    using PUNCTUM_ISA::Fitter;
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    // The p-value tests the model, not the estimator, and is calibrated at this likelihood's maximum.
    // Other estimators therefore take theirs from this fit, and overwrite the rest.
    Fitter<Model, ShiftedPoisson<Lanes>>(model, job, moments, exact).run(spots);
    if (job.settings.estimator == Estimator::least_squares) {
        Fitter<Model, LeastSquares<Lanes>>(model, job, moments, exact).run(spots);
    } else if (job.settings.estimator != Estimator::shifted_poisson && exact) {
        Fitter<Model, ExactLaw<Lanes>>(model, job, moments, exact).run(spots);
    }
}

#define PUNCTUM_FIT_MODEL(Model)                                                                     \
    template void fit_model<PUNCTUM_ISA::kSimd>(const Model&, const FitJob&, const DevianceMoments&, \
                                                const ExactTables*, Range)

}  // namespace punctum
