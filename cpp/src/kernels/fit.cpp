// Runs the solver over a range of spots, one per lane. Spots that need more iterations than their neighbours are put
// aside with their progress, and resumed together once they fill a batch.
#include "kernels/engine.hpp"
#include "kernels/loader.hpp"
#include "punctum/goodness.hpp"
#include "punctum/noise/least_squares.hpp"
#include "punctum/start.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

template <class Model, class Law>
class Fitter {
public:
    Fitter(const Model& model, const FitJob& job, const DevianceMoments& moments)
        : model_(model),
          job_(job),
          settings_(job.settings.solver),
          moments_(moments),
          box_(job.spots.box),
          load_(job.spots, job.camera),
          scratch_(model.scratch_size(box_) + Start<Model, Lanes>::scratch_size(box_)),
          start_(model, box_, job.settings.centred, scratch_.data()) {}

    void run(Range spots) {
        State fit, parked_fit;
        parked_fit.theta.setZero();
        Batch batch, parked;
        for (std::ptrdiff_t next = spots.begin; next < spots.end || parked.size > 0;) {
            const bool resume = parked.size > kLanes - kStragglers || next == spots.end;
            if (resume) {
                batch = parked, fit = parked_fit, parked.size = 0;
            } else {
                for (batch.size = 0; batch.size < kLanes && next < spots.end;) batch.spot[batch.size++] = next++;
            }
            batch.consecutive = !resume && batch.size == kLanes;
            for (int i = batch.size; i < kLanes; ++i) batch.spot[i] = batch.spot[batch.size - 1];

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
    static_assert(N <= kMaxParameters);
    using State = Progress<Lanes, N>;

    // Each stage is compiled exactly once, so a spot meets the same instructions whichever way it takes.
    [[gnu::noinline, gnu::flatten]] Law load(const Batch& batch) const { return Law(load_(batch)); }

    [[gnu::noinline, gnu::flatten]] State start(const Batch& batch, const Law& law) const {
        Parameters<Model, Lanes> given = Parameters<Model, Lanes>::Zero();
        unsigned known = 0;
        for (int p = 0; p < N; ++p) {
            const Given& initial = job_.initial[p];
            if (!initial.data) continue;
            known |= 1u << p;
            for (int i = 0; i < kLanes; ++i) set_lane(given[p], i, initial.data[batch.spot[i] * initial.stride]);
        }
        State fit;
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
        const auto write = [&](int column, Lanes values) {
            store(batch, select(no_data, kNaN, values), job_.out.values + column * job_.out.stride);
        };

        LaneMask weak, spike;
        const Ldlt<Lanes, N> factor = [&] {
            if constexpr (std::is_same_v<Law, ShiftedPoisson<Lanes>>) {
                const Assessment<Lanes, N> result = assess(image, law, settings_.free, moments_);
                write(2 * N, result.p_value);
                if (job_.settings.least_evidence > 0) {
                    const Evidence<Lanes> evidence = weigh_evidence(law, result.deviance);
                    weak = !(evidence.against_slope >= job_.settings.least_evidence),
                    spike = evidence.against_spike < 0;
                }
                return result.factor;
            } else {
                return Ldlt<Lanes, N>(accumulate(image, law).fisher, settings_.free);
            }
        }();
        const Vector<Lanes, N> variances = law.variances(image, factor);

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
                const ShapeParameter own = model_.shape(p, box_);
                const float margin = 1e-3f * own.longest_step;
                at_limit = at_limit || value < own.lower + margin || value > own.upper - margin;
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
        store(batch, status, reinterpret_cast<std::int8_t*>(job_.out.status));
        store(batch, fit.iterations, job_.out.iterations);
    }

    template <class Value>
    static void store(const Batch& batch, Lanes values, Value* column) {
        if (batch.consecutive) {
            Value* run = column + batch.spot[0];
            for (int i = 0; i < kLanes; ++i) run[i] = Value(lane(values, i));
        } else {
            for (int i = 0; i < batch.size; ++i) column[batch.spot[i]] = Value(lane(values, i));
        }
    }

    static constexpr float kNaN = __builtin_nanf(""), kInfinity = __builtin_inff();

    const Model model_;
    const FitJob& job_;
    const SolverSettings settings_;
    const DevianceMoments& moments_;
    const Box box_;
    const Loader load_;
    const Buffer<Lanes> scratch_;
    const Start<Model, Lanes> start_;
};

}  // namespace

template <Simd>
void fit_kernel(const Psf& psf, const FitJob& job, const DevianceMoments& moments, Range spots) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    std::visit(
        [&]<class Model>(const Model& model) {
            // The p-value tests the model, not the estimator, and is calibrated at the likelihood's maximum.
            // Other estimators therefore take theirs from this fit, and overwrite the rest.
            Fitter<Model, ShiftedPoisson<Lanes>>(model, job, moments).run(spots);
            if (job.settings.estimator == Estimator::least_squares) {
                Fitter<Model, LeastSquares<Lanes>>(model, job, moments).run(spots);
            }
        },
        psf);
}

template void fit_kernel<kSimd>(const Psf&, const FitJob&, const DevianceMoments&, Range);

}  // namespace punctum
