// Rounds of: fit each group of close spots together; drop the members that turn out to be nothing; where a group fits
// badly, try one more emitter. A round takes up only what the last one changed.
#include <map>
#include <optional>

#include "localize/blobs.hpp"
#include "localize/evidence.hpp"
#include "localize/pairs.hpp"

namespace punctum {
namespace {

constexpr int kRoundsWithTrials = 8;
constexpr int kRounds = kRoundsWithTrials + 3;
constexpr int kBackgroundAt = Crowd::kCount - 1;

// Odds and gains are twice a log-likelihood.
constexpr float kOddsOfTwice = 6;  // at these odds, a spot is tried as two for its brightness alone
constexpr float kUnsettled = 4;    // a member stays within this much evidence, or rounds would add and drop it in turn

// Distances, in widths of the PSF.
constexpr float kSameAddition = 2.5f;  // two groups that add an emitter this close have seen the same light
constexpr float kLeastParting = 0.3f;  // an unresolved pair is taken to be at least this far apart

// A spot wakes its neighbours if it moves by so many errors, or by this share of its width or its photons.
constexpr float kMovedErrors = 3;
constexpr float kBrightenedErrors = 4;
constexpr float kMovedShare = 0.15f;
// The misfit grows by 1 for each such share of the pixels by which the deviance exceeds chance. A small box counts as
// kLeastPixels, since a PSF's error does not shrink with it.
constexpr float kMisfitPerPixel = 0.5f;
constexpr float kLeastPixels = 120;
constexpr float kUnexplainedShare = 0.5f;  // of a group's counts; with more misfit than this, it explains nothing

class Resolver {
public:
    explicit Resolver(const Context& context)
        : job_(context.job),
          parameters_per_emitter_(context.parameters_per_emitter),
          width_(context.width),
          groups_(context),
          evidence_(context, groups_.single()) {}

    void run(std::vector<Frame>& frames) {
        for (Frame& frame : frames) prepare(frame);
        for (int round = 0; round < kRounds; ++round) {
            std::vector<Group> groups, poor_fits;
            groups_.clear();
            for (Frame& frame : frames) groups_.form(frame, groups);
            if (groups.empty()) break;
            groups_.fit(groups, Groups::Purpose::estimate);
            for (const Group& group : groups) {
                if (take(group) && round < kRoundsWithTrials && may_hide_emitter(group)) poor_fits.push_back(group);
            }
            try_adding(poor_fits);
            for (Frame& frame : frames) groups_.activate_neighbours(frame, false);
        }
        // Several emitters within the range can mimic one beyond it, though not well.
        for (Frame& frame : frames) {
            for (Spot& spot : frame.spots) {
                const bool mimic = (spot.is_beyond_z_range && spot.p_value < kPoorFit) ||
                                   (spot.is_unexplained && job_.detection.has_z);
                if (mimic && spot.status == Status::ok) spot.status = Status::at_limit;
            }
        }
    }

private:
    const float* member(const Group& group, int k) const { return group.fit.theta + k * parameters_per_emitter_; }

    void prepare(Frame& frame) {
        const float centre = job_.detection.reach + 0.5f;
        for (Spot& spot : frame.spots) {
            const bool has_slid = spot.status == Status::outside || spot.status == Status::not_converged;
            if (has_slid) {  // towards a neighbour, perhaps: it gets another chance from its peak
                spot.theta[kX] = spot.theta[kY] = centre;
                spot.theta[kPhotons] *= 0.5f;
                spot.status = Status::outside;
            }
            spot.is_in_model = (spot.status == Status::ok || spot.status == Status::at_limit || has_slid) &&
                               std::isfinite(spot.theta[kPhotons] + spot.background);
            spot.is_active = spot.is_in_model && (has_slid || spot.p_value < kPoorFit || is_twice_as_bright(spot));
        }
        groups_.activate_neighbours(frame, true);
    }

    bool is_twice_as_bright(const Spot& spot) const {
        return job_.overlap.split_odds > 0 && evidence_.of_two(spot.theta[kPhotons]) > kOddsOfTwice;
    }

    bool may_hide_emitter(const Group& group) const {
        bool is_addition_tried = true;
        bool bright = false;
        for (int k = 0; k < group.size; ++k) {
            is_addition_tried &= group.spot(k).is_addition_tried;
            bright |= is_twice_as_bright(group.spot(k));
        }
        return !is_addition_tried && (group.fit.p_value < kPoorFit || bright);
    }

    /// The other member that is nearest to member k, or -1.
    int nearest(const Group& group, const float* place, int except) const {
        int best = -1;
        for (int k = 0; k < group.size; ++k) {
            if (k != except && (best < 0 || squared_distance(member(group, k), place) <
                                                squared_distance(member(group, best), place))) {
                best = k;
            }
        }
        return best;
    }

    Candidate candidate(const Group& group, int k, int other) const {
        const float* error = group.fit.error + k * parameters_per_emitter_;
        return {member(group, k), error, other < 0 ? nullptr : member(group, other)};
    }

    Status status_of(const Group& group, int k) const {
        const Candidate own = candidate(group, k, nearest(group, member(group, k), k));
        if (!(own.theta[kPhotons] > 0)) return Status::no_spot;
        const float beyond = max(own.theta[kX] - group.box.columns, own.theta[kY] - group.box.rows);
        if (min(own.theta[kX], own.theta[kY]) < -0.5f || beyond > 0.5f) return Status::outside;
        if (!(evidence_.by_errors(own) + kUnsettled > 0)) {
            if (!evidence_.is_unresolved(own)) return Status::no_spot;
            if (own.theta[kPhotons] <= own.beside[kPhotons]) return Status::duplicate;
        }
        const bool is_placed = own.error[kX] < kVaguest * width_ && own.error[kY] < kVaguest * width_;
        return is_placed ? Status::ok : Status::singular;
    }

    /// The faintest member that the data do not support, and why.
    std::optional<std::pair<int, Status>> find_needless(const Group& group) const {
        std::optional<std::pair<int, Status>> result;
        for (int k = 0; k < group.size; ++k) {
            const Status why = status_of(group, k);
            if (why == Status::ok) continue;
            if (!result || member(group, k)[kPhotons] < member(group, result->first)[kPhotons]) result = {k, why};
        }
        return result;
    }

    /// Writes a group's fit into its spots. Returns whether all members stand.
    bool take(const Group& group) {
        const CrowdFit& fit = group.fit;
        float counts = 0;
        for (int k = 0; k < group.size; ++k) counts += member(group, k)[kPhotons] / job_.camera.excess;
        for (int k = 0; k < group.size; ++k) {
            group.spot(k).is_unexplained = (misfit(fit) - 1) * fit.usable_pixels > kUnexplainedShare * counts;
        }
        if (group.size == 1 && fit.fixed_count == 0 && group.spot(0).status == Status::ok &&
            !group.spot(0).is_fitted_in_group) {
            return true;  // alone after all: the first fit stands, like that of every isolated spot
        }
        const auto needless = find_needless(group);
        bool is_beyond_z_range = false;
        for (int k = 0; k < group.size; ++k) {
            is_beyond_z_range |=
                group.spot(k).is_beyond_z_range || (fit.fixed_count == 0 && group.spot(k).status == Status::at_limit);
        }
        for (int k = 0; k < group.size; ++k) {
            Spot& spot = group.spot(k);
            spot.is_beyond_z_range = is_beyond_z_range && job_.detection.has_z;
            if (needless && (needless->first == k || !std::isfinite(fit.deviance))) {
                spot.status = needless->second;
                spot.is_in_model = false;
                spot.is_active = true;
                continue;
            }
            const Spot before = spot;
            write(group, k, spot);
            const float far = min(kMovedErrors * max(spot.error[kX], spot.error[kY]), kMovedShare * width_);
            const float much = min(kBrightenedErrors * spot.error[kPhotons], kMovedShare * before.theta[kPhotons]);
            const float moved = spot.squared_distance(before) / squared(far) +
                                squared((spot.theta[kPhotons] - before.theta[kPhotons]) / much);
            spot.is_active = needless || (moved > 1 && (fit.fixed_count > 0 || !fit.is_converged));
        }
        return !needless;
    }

    void write(const Group& group, int k, Spot& spot) const {
        const CrowdFit& fit = group.fit;
        std::copy_n(member(group, k), parameters_per_emitter_, spot.theta);
        std::copy_n(fit.error + k * parameters_per_emitter_, parameters_per_emitter_, spot.error);
        const int reach = job_.detection.reach;
        const int dx = int(std::floor(spot.theta[kX])) - reach;
        const int dy = int(std::floor(spot.theta[kY])) - reach;
        spot.left = group.left + dx;
        spot.top = group.top + dy;
        spot.theta[kX] -= float(dx);
        spot.theta[kY] -= float(dy);
        spot.background = fit.theta[kBackgroundAt] + group.known_background[k];
        spot.background_error = fit.error[kBackgroundAt];
        spot.p_value = fit.p_value;
        spot.iterations += int(fit.iterations);
        spot.is_in_model = spot.is_fitted_in_group = true;
        spot.status = std::isfinite(spot.error[kX]) ? Status::ok : Status::singular;
        for (int p = kShape; p < parameters_per_emitter_; ++p) {
            if (groups_.single().limits[p].is_at_limit(spot.theta[p])) spot.status = Status::at_limit;
        }
    }

    /// The group with one more member: at the residual's peak, or by halving the member that the peak belongs to.
    Group with_one_more(Group group) {
        const float peak[] = {group.fit.peak_x, group.fit.peak_y};
        if (group.size == groups_.max_size()) {
            int farthest = 0;
            for (int k = 1; k < group.size; ++k) {
                if (squared_distance(member(group, k), peak) > squared_distance(member(group, farthest), peak)) {
                    farthest = k;
                }
            }
            groups_.freeze(group, farthest);
        }
        float* parent = group.fit.theta + nearest(group, peak, -1) * parameters_per_emitter_;
        float* added = group.fit.theta + group.size * parameters_per_emitter_;
        // A member that stood for two has made itself wide, and both start nearer to their usual shape.
        for (int p = kShape; p < parameters_per_emitter_; ++p) {
            parent[p] = (parent[p] + groups_.single().limits[p].start) / 2;
        }
        std::copy_n(parent, parameters_per_emitter_, added);
        part(parent, added, peak, width_);
        group.members[group.size++] = -1;
        return group;
    }

    /// How much of the box no model explains. Bright spots never quite match their PSF, and a gain counts against that.
    static float misfit(const CrowdFit& fit) {
        return 1 + max(fit.deviance - fit.usable_pixels - 2 * std::sqrt(2 * fit.usable_pixels), 0.0f) /
                       (kMisfitPerPixel * max(fit.usable_pixels, kLeastPixels));
    }

    /// A sloping background must not pass for an emitter at its high side.
    static float untilted(const CrowdFit& fit) { return fit.deviance - fit.tilt_gain; }

    /// The widest image that a model has takes up any smooth light that the background lacks. So a trial that sends
    /// one more member to an end of the range of z is believed only if it explains the box.
    bool stands_for_haze(const Group& trial, const Group& before) const {
        if (!job_.detection.has_z) return false;
        const auto count_at_limit = [&](const Group& group) {
            int count = 0;
            for (int k = 0; k < group.size; ++k) {
                count += groups_.single().limits[kShape].is_at_limit(member(group, k)[kShape]);
            }
            return count;
        };
        return trial.fit.p_value < kPoorFit && count_at_limit(trial) > count_at_limit(before);
    }

    /// The spot was not parted. If it is two emitters after all, its row is half their distance off.
    void add_doubt(Spot& spot, const Candidate& fainter, float evidence) const {
        if (job_.overlap.split_odds <= 0) return;  // where the PSF does not match, its error is the likelier cause
        const float chance = 1 / (1 + std::exp(-evidence / 2));
        for (const int axis : {kX, kY}) {
            const float parting = std::hypot(fainter.theta[axis] - fainter.beside[axis], kLeastParting * width_);
            if (chance > 0) spot.unresolved_error[axis] = std::sqrt(chance) * parting / 2;
        }
    }

    void try_adding(const std::vector<Group>& poor_fits) {
        std::vector<Group> trials, blobs;
        for (const Group& group : poor_fits) {
            trials.push_back(with_one_more(group));
            for (int k = 0; k < group.size; ++k) group.spot(k).is_addition_tried = true;
        }
        groups_.fit(trials, Groups::Purpose::trial);

        struct Split {
            const Group* trial;
            float odds;
        };
        std::vector<Split> splits;
        for (std::size_t i = 0; i < trials.size(); ++i) {
            const Group& trial = trials[i];
            if (stands_for_haze(trial, poor_fits[i])) continue;
            const int last = trial.size - 1;
            const int other = nearest(trial, member(trial, last), last);
            const bool is_last_fainter = member(trial, last)[kPhotons] < member(trial, other)[kPhotons];
            const Candidate fainter = is_last_fainter ? candidate(trial, last, other) : candidate(trial, other, last);
            const float gain = untilted(poor_fits[i].fit) - untilted(trial.fit);
            const float for_two = evidence_.of_two(fainter.theta[kPhotons] + fainter.beside[kPhotons]);
            const float evidence = evidence_.after_trial(fainter, gain, misfit(trial.fit));
            if (!(evidence > 0) || find_needless(trial)) {
                if (evidence_.is_unresolved(fainter)) add_doubt(trial.spot(other), fainter, evidence);
            } else if (evidence_.is_unresolved(fainter)) {
                splits.push_back({&trial, for_two + job_.overlap.split_odds});
                blobs.push_back(as_blob(trial, other));
            } else {
                accept(trial);
            }
        }
        // Two emitters this close must also beat one that is merely wider or longer.
        groups_.fit(blobs, Groups::Purpose::blob_trial);
        for (std::size_t i = 0; i < splits.size(); ++i) {
            const CrowdFit& fit = splits[i].trial->fit;
            if (!((blobs[i].fit.deviance - fit.deviance) / misfit(fit) + splits[i].odds < 0)) accept(*splits[i].trial);
        }
        added_.clear();
    }

    /// A blob with the moments of the last member and member `other`, and all the rest fixed.
    Group as_blob(Group group, int other) {
        float a[2][kShape];
        std::copy_n(member(group, other), kShape, a[0]);
        std::copy_n(member(group, --group.size), kShape, a[1]);
        for (int k = group.size - 1; k >= 0; --k) {
            if (k != other) groups_.freeze(group, k);
        }
        start_blob(std::array<const float*, 2>{a[0], a[1]}, width_, group.fit.theta);
        return group;
    }

    void accept(const Group& trial) {
        std::vector<Spot>& spots = trial.frame->spots;
        Spot added{};
        write(trial, trial.size - 1, added);
        // Two groups can see the same missing emitter.
        const int index = trial.frame->index;
        const int rows = int(kSameAddition * width_) + 1;
        const auto end = added_.upper_bound({index, added.top + rows});
        for (auto other = added_.lower_bound({index, added.top - rows}); other != end; ++other) {
            if (added.squared_distance(spots[other->second]) < squared(kSameAddition * width_)) {
                for (int k = 0; k + 1 < trial.size; ++k) {
                    trial.spot(k).is_active = true;
                    trial.spot(k).is_addition_tried = false;
                }
                return;
            }
        }
        added.is_active = true;
        added.is_beyond_z_range = trial.spot(0).is_beyond_z_range;
        for (int k = 0; k + 1 < trial.size; ++k) {
            Spot& spot = trial.spot(k);
            write(trial, k, spot);
            spot.is_active = true;
            spot.unresolved_error[kX] = spot.unresolved_error[kY] = 0;
        }
        added_.insert({{index, added.top}, spots.size()});
        spots.push_back(added);
    }

    const LocalizeJob& job_;
    const int parameters_per_emitter_;
    const float width_;
    Groups groups_;
    const Evidence evidence_;
    std::multimap<std::pair<int, int>, std::size_t> added_;  // in this round, by frame and row
};

}  // namespace

void resolve_overlap(const Context& context, std::vector<Frame>& frames) { Resolver(context).run(frames); }

}  // namespace punctum
