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
            if (job_.settings.estimator == Estimator::automatic) choose(spots), only = job_.out.exact;
        }
        State fit, parked_fit;
        parked_fit.theta.setZero();
        Batch batch, parked;
        for (std::ptrdiff_t next = spots.begin; next < spots.end || parked.size > 0;) {
            const bool resume = parked.size > kLanes - kStragglers || next == spots.end;
            if (resume) {
                batch = parked, fit = parked_fit, parked.size = 0, batch.consecutive = false;
            } else {
                batch.fill(next, spots.end, [&](std::ptrdiff_t spot) { return !only || only[spot]; });
                if (batch.size == 0) continue;
            }
            batch.pad();

            const Law law = load(batch);
            if (!resume) fit = start(batch, law);
            for (int i = batch.size; i < kLanes; ++i) set_lane(fit.converged, i, 1);
            iterate(law, next == spots.end && parked.size == 0 ? 0 : kStragglers, fit);
            if (count(fit.running(settings_)) < batch.size) report(batch, law, fit);

            for (unsigned rest = to_bits(fit.running(settings_)); rest; rest &= rest - 1) {
                const int from = __builtin_ctz(rest), to = parked.size++;
                parked.spot[to] = batch.spot[from];
                parked_fit.zip(fit, [&](Lanes& a, const Lanes& b) { set_lane(a, to, lane(b, from)); });
            }
        }
    }

private:
    static constexpr int N = Model::kCount;
    static constexpr int kStragglers = kLanes / 8;  // more than this, and iterating on is cheaper than a second load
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
    void choose(Range spots) const {
        const auto is_dim = [&](std::ptrdiff_t spot) {
            if (job_.only && !job_.only[spot]) return job_.out.exact[spot] = false;
            return job_.out.exact[spot] = column(2 * N - 2)[spot] < exact_->dim && job_.out.status[spot] == Status::ok;
        };
        Batch batch;
        for (std::ptrdiff_t next = spots.begin; batch.fill(next, spots.end, is_dim), batch.size > 0;) {
            batch.pad();
            batch.store(select(gains(batch), 1, 0), job_.out.exact);
        }
    }

    [[gnu::noinline, gnu::flatten]] LaneMask gains(const Batch& batch) const {
        const Readings<Lanes> data = load_(batch);
        Lanes deepest = 0;  // a reading far below zero belies the read noise, on which the exact law leans
        const auto term = [&](int pixel, const Lanes& mean) {
            const Lanes noise = data.excess * data.shift[pixel], reading = data.photons[pixel];
            deepest = min(deepest, reading * abs(reading) + 25 * noise);
            return Term<Lanes>{select(data.is_usable(pixel), rough_reciprocal(exact_->variance(mean, noise)), 0), 0};
        };
        const auto image = model_.at(fitted(batch), box_, scratch_.data());
        const Matrix<Lanes, N> covariance = Ldlt<Lanes, N>(accumulate(image, term).fisher, settings_.free).inverse();
        Lanes before = 0, after = 0;
        for (int p = 0; p < N; ++p) {
            if (p > kY && (settings_.free & 3)) break;  // without a free position, the other parameters decide
            if (!(settings_.free >> p & 1)) continue;
            const Lanes error = batch.load(column(2 * p + 1));
            before += 1, after += covariance(p, p) / (error * error);
        }
        return before > kWorthwhile * after && deepest >= 0;
    }

    [[gnu::noinline, gnu::flatten]] State start(const Batch& batch, const Law& law) const {
        State fit;
        if constexpr (kExact) {
            fit.theta = fitted(batch), fit.iterations = batch.load(job_.out.iterations);
            if (settings_.free >> (N - 1) & 1) {  // at zero, it could not leave
                fit.theta[N - 1] = max(fit.theta[N - 1], min(0.2f * batch.load(column(2 * N - 1)), 0.1f));
            }
            return fit;
        }
        Parameters<Model, Lanes> given = Parameters<Model, Lanes>::Zero();
        unsigned known = 0;
        for (int p = 0; p < N; ++p) {
            const Given& initial = job_.initial[p];
            if (!initial.data) continue;
            known |= 1u << p;
            given[p] = batch.load(initial.data, initial.stride);
        }
        fit.theta = start_(law.data, given, known, settings_.free, scratch_.data());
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

        LaneMask weak, spike;
        const Ldlt<Lanes, N> factor = [&] {
            if constexpr (std::is_same_v<Law, ShiftedPoisson<Lanes>>) {
                const Assessment<Lanes, N> result = assess(image, law, settings_.free, moments_);
                write(2 * N, result.p_value);
                if (job_.out.deviance) batch.store(result.deviance, job_.out.deviance);
                if (job_.settings.least_evidence > 0) {
                    const Evidence<Lanes> evidence = weigh_evidence(law, result.deviance);
                    weak = !(evidence.against_slope >= job_.settings.least_evidence),
                    spike = evidence.against_spike < 0;
                }
                return result.factor;
            } else {
                return Ldlt<Lanes, N>(normal_equations(image, law, false).fisher, settings_.free);
            }
        }();
        const Matrix<Lanes, N> covariance = law.covariance(image, factor);
        const Vector<Lanes, N> variances = covariance.diagonal();
        if (job_.out.covariance) write_covariance(batch, covariance);

        LaneMask singular = factor.singular(), outside, at_limit;
        for (int p = 0; p < N; ++p) singular = singular || !(abs(fit.theta[p]) + variances[p] < kUnusable);
        for (int p = 0; p < N; ++p) {
            const Lanes& value = fit.theta[p];
            write(2 * p, value);
            write(2 * p + 1, is_free(p) ? select(singular, kInfinity, sqrt(variances[p])) : 0);
            if (!is_free(p) || p == kBackground<Model>) continue;
            if (p == kPhotons) {
                weak = weak || value * value <= variances[p];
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
        flag(spike, Status::spike);
        flag(weak, Status::no_spot);
        flag(no_data, Status::no_data);
        batch.store(status, reinterpret_cast<std::int8_t*>(job_.out.status));
        batch.store(fit.iterations, job_.out.iterations);
    }

    [[gnu::noinline]] void write_covariance(const Batch& batch, Matrix<Lanes, N> covariance) const {
        for (int i = 0; i < N * N; ++i) batch.store(covariance.data()[i], job_.out.covariance + i * job_.out.stride);
    }

    static constexpr float kNaN = __builtin_nanf(""), kInfinity = __builtin_inff();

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
