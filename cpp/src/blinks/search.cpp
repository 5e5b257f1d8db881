// Goes round the blinks, tries on each the changes that its equations suggest, and keeps those that raise the evidence.
#include "blinks/search.hpp"

#include "blinks/disagreement.hpp"
#include "blinks/proposals.hpp"
#include "blinks/satellites.hpp"
#include "blinks/statistics.hpp"

namespace punctum::blinks {
namespace {

constexpr int kSatellitePasses = 2;
// A pass goes round the blinks, searches the residual for new ones, and goes round again. Most tiles need two.
constexpr int kMostPasses = 6;
constexpr float kMany = 0.02f;  // of the blinks; a pass that adds more is followed by another
constexpr int kRoundsToSettle = 2;
constexpr int kGenerations = 3;
// Peaks of the residual that are so many standard deviations high are tried as blinks.
constexpr float kLeastPeak = 3.7f;
constexpr float kMuchLessNoise = 0.8f;
// A refused trial stands for all the ways in which two emitters could lie, of which it has tried one.
constexpr float kUntriedWays = 5;
// A fit ends within this much evidence of its best, so a trial that ends with as many blinks must gain more.
constexpr float kUnsettled = 2;
// The chi-square by which a blink must move to be visited again, and to have its neighbours visited.
constexpr float kMovedForItself = 4;
constexpr float kMovedForNeighbours = 9;

class Search {
public:
    Search(Canvas& canvas, Prior& prior, Census& census, Effort effort)
        : canvas_(canvas),
          prior_(prior),
          census_(census),
          effort_(effort),
          current_(canvas, prior),
          trial_(canvas, prior) {}

    float run() {
        draw_all();
        canvas_.start_background();
        is_active_.assign(census_.size(), true);
        for (int pass = 0; pass < kMostPasses; ++pass) {
            go_round();
            if (pass > 0) learn_noise();
            learn_misfit();
            const int before = census_.size();
            add_from_residual();
            const bool has_found_many = census_.size() - before > kMany * before;
            go_round();
            learn_noise();
            if (pass > 0 && !has_found_many) break;
        }
        for (int round = 0; round < kRoundsToSettle; ++round) {
            prior_.learn(census_.blinks());
            visit_active();
        }
        absorb_satellites();
        return misfit_;
    }

private:
    void go_round() {
        prior_.learn(census_.blinks());
        disagreements_ = {};
        visit_active();
        canvas_.fit_background();
    }

    /// With less noise than was thought, more can be told apart, so all blinks are visited again.
    void learn_noise() {
        const float before = canvas_.dispersion();
        canvas_.lower_dispersion(disagreements_.variance_factor());
        if (canvas_.dispersion() < kMuchLessNoise * before) is_active_.assign(census_.size(), true);
    }

    /// Neighbours that are lit in its frames alone do not count, since they may be parts of its own image.
    bool is_lone(const Blink& blink) const {
        const auto is_elsewhen = [&](int id) {
            const int common = blink.frames_in_common(census_[id]);
            return common > 0 && common + 1 < census_[id].length();
        };
        return std::ranges::none_of(census_.neighbours(blink, Member::kNew), is_elsewhen);
    }

    void learn_misfit() {
        std::vector<float> misfits;
        Member member;
        for (const Blink& blink : census_.blinks()) {
            if (blink.length() < 3 || !is_lone(blink)) continue;
            member.blink = blink;
            misfits.push_back(canvas_.shared_misfit(member) / blink.all_photons());
        }
        misfit_ = std::clamp(weighed(median_of(misfits), misfits.size(), 0), 0.0f, prior_.most_misfit());
    }

    void draw_all() {
        Member member;
        for (int id = 0; id < census_.size(); ++id) {
            member.blink = census_[id];
            canvas_.paint(member);
            canvas_.exchange(nullptr, &member);
            census_.set(id, member.blink);
        }
    }

    void gather(const Blink& blink, int id, int most) {
        current_.gather(census_, blink, id, most);
        current_.allow_for_misfit(misfit_);
        gathered_.clear();
        for (const Member& member : current_.members()) gathered_.push_back(member.id);
    }

    void wake(int id) {
        is_active_[id] = true;
        for (const int other : census_.neighbours(census_[id], id)) is_active_[other] = true;
    }

    /// Writes a fit into the census, and marks the blinks on which it bears.
    void store(const Neighbourhood& fitted) {
        for (const int id : gathered_) {
            if (fitted.find(id) >= 0 || !census_[id].length()) continue;
            wake(id);
            census_.drop(id);
        }
        for (int m = 0; m < fitted.size(); ++m) {
            const Blink& blink = fitted.blink(m);
            const int id = fitted.members()[m].id;
            if (id == Member::kNew) {
                is_active_.push_back(true);
                wake(census_.add(blink));
                continue;
            }
            const Blink& before = census_[id];
            float moved = 0;
            for (int p = 0; p < canvas_.shared_count(); ++p) {
                moved += std::pow(blink.shared[p] - before.shared[p], 2.0f) / blink.variance[p];
            }
            const bool has_other_frames = before.first != blink.first || before.length() != blink.length();
            census_.set(id, blink);
            if (moved > kMovedForNeighbours) wake(id);
            if (has_other_frames || moved > kMovedForItself) is_active_[id] = true;
        }
    }

    /// New blinks are visited in the same round, but two changes that undo each other must not go on for ever.
    void visit_active() {
        int id = 0;
        for (int generation = 0; generation < kGenerations; ++generation) {
            for (const int stop = census_.size(); id < stop; ++id) {
                if (is_active_[id] && census_[id].length()) visit(id);
            }
        }
    }

    void visit(int id) {
        gather(census_[id], id, effort_.neighbourhood);
        const float evidence = current_.refine();
        store(current_);
        is_active_[id] = false;
        if (current_.find(id) != 0) return;
        disagreements_.add(canvas_, current_);
        Blink blink = census_[id];
        blink.hidden_variance = {};
        for (const Proposal& proposal : propose_changes(canvas_, prior_, current_, effort_.doubt)) {
            const float gain = try_out(proposal, evidence);
            if (gain > 0) {
                is_active_[id] = true;
                return;
            }
            if (proposal.added) add_doubt(blink, gain);
        }
        census_.set(id, blink);
    }

    /// Returns the evidence that a change gains. It is kept if that is positive.
    float try_out(const Proposal& proposal, float rival) {
        trial_.take_over(current_);
        if (proposal.changed) trial_.change(0, *proposal.changed);
        if (proposal.removed >= 0) trial_.remove(proposal.removed);
        if (proposal.added) trial_.add(*proposal.added);
        float gain = trial_.fit_trial(rival) - rival;
        if (proposal.added && trial_.size() == current_.size()) gain -= kUnsettled;
        if (gain > 0) {
            store(trial_);
        } else {
            trial_.hand_back(current_);
        }
        return gain;
    }

    /// The trial that was just refused had two molecules for this blink. If it was right, the row is that far off.
    void add_doubt(Blink& blink, float gain) const {
        if (trial_.size() <= current_.size()) return;
        const float chance = 1 / (1 + std::exp(-(gain + kUntriedWays) / 2));
        const Blink& one = trial_.blink(0);
        const Blink& other = trial_.blink(trial_.size() - 1);
        const Blink& brighter = one.all_photons() > other.all_photons() ? one : other;
        for (int p = 0; p < canvas_.shared_count(); ++p) {
            const float variance = chance * std::pow(brighter.shared[p] - blink.shared[p], 2.0f);
            blink.hidden_variance[p] = std::max(blink.hidden_variance[p], variance);
        }
    }

    void add_from_residual() {
        for (int frame = 0; frame < canvas_.frames(); ++frame) {
            for (const Blink& blink : canvas_.find_in_residual(frame, kLeastPeak, prior_.expectation().usual)) {
                gather(blink, Member::kNew, effort_.neighbourhood - 1);
                const float evidence = current_.refine();
                store(current_);
                try_out({0, {}, blink}, evidence);
            }
        }
    }

    /// An image that was taken for three or more blinks may need a second pass.
    void absorb_satellites() {
        int absorbed = 0;
        for (int pass = 0; pass < kSatellitePasses; ++pass) {
            const std::vector<Satellite> satellites = find_satellites(canvas_, prior_, census_, absorbed);
            if (satellites.empty()) return;
            absorbed += int(satellites.size());
            for (const Satellite satellite : satellites) {
                current_.clear();
                current_.include(satellite.id, census_[satellite.id]);
                current_.remove(0);
                census_.drop(satellite.id);
            }
            for (const Satellite satellite : satellites) {
                if (!census_[satellite.host].length()) continue;
                gather(census_[satellite.host], satellite.host, 1);
                current_.refine();
                store(current_);
            }
        }
    }

    Canvas& canvas_;
    Prior& prior_;
    Census& census_;
    const Effort effort_;
    Neighbourhood current_, trial_;
    std::vector<int> gathered_;  // the ids with which the current neighbourhood began
    std::vector<bool> is_active_;
    float misfit_ = 0;             // the chi-square that the PSF leaves for each photon
    Disagreements disagreements_;  // of the blinks that this round has visited
};

}  // namespace

float search(Canvas& canvas, Prior& prior, Census& census, Effort effort) {
    return Search(canvas, prior, census, effort).run();
}

}  // namespace punctum::blinks
