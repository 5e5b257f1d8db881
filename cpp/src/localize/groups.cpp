#include "localize/groups.hpp"

#include <tuple>

namespace punctum {
namespace {

constexpr int kMaxIterations = 12;  // a crowd that needs more goes on in the next round

}  // namespace

Groups::Groups(const Setting& setting)
    : setting_(setting),
      each_(setting.each),
      max_size_((Crowd::kCount - 1) / each_),
      reach_(setting.job.detection.reach),
      margin_((3 * reach_ + 4) / 5),
      contact_(2 * reach_ + 0.5f),
      link_(1.5f * reach_),
      boxes_(setting.job, reach_ + margin_),
      single_(std::visit([](const auto& model) { return Member(model); }, setting.psf), 1, boxes_.box()),
      grid_(setting.job.frames.box, 4 * reach_ + 2) {}

void Groups::wake(Frame& frame, bool all) {
    std::vector<Spot>& spots = frame.spots;
    std::vector<int> sources;
    for (int i = 0; i < std::ssize(spots); ++i) {
        if (all ? spots[i].shines : spots[i].active) sources.push_back(i);
    }
    if (sources.empty()) return;
    grid_.fill(spots);
    for (const int i : sources) {
        const Spot& source = spots[i];
        grid_.near(source.left + source.theta[kX], source.top + source.theta[kY], contact_, [&](int j) {
            if (j != i && spots[j].squared_distance(source) < contact_ * contact_) {
                spots[j].active = true, spots[j].tried = false;
            }
        });
    }
}

void Groups::form(Frame& frame, std::vector<Group>& groups) {
    std::vector<Spot>& spots = frame.spots;
    std::vector<int> slot(spots.size(), -1);
    std::vector<Group> formed;
    const auto join = [&](int i) {
        if (slot[i] < 0) slot[i] = int(formed.size()), formed.push_back({&frame, 0, 0, 1, {i}, {}});
    };
    for (int i = 0; i < std::ssize(spots); ++i) {
        if (spots[i].active && spots[i].shines) join(i);
        spots[i].active = false;
    }
    if (formed.empty()) return;
    grid_.fill(spots);

    // The closest spots are joined first, as long as their group fits into one box and one crowd.
    std::vector<std::tuple<float, int, int>> links;
    for (int g = 0; g < std::ssize(formed); ++g) {
        const int i = formed[g].members[0];
        grid_.near(spots[i].left + spots[i].theta[kX], spots[i].top + spots[i].theta[kY], link_, [&](int j) {
            if (const float squared = spots[j].squared_distance(spots[i]); j != i && squared < link_ * link_) {
                join(j);
                if (i < j) links.emplace_back(squared, i, j);
            }
        });
    }
    std::ranges::sort(links);
    for (const auto& [squared, i, j] : links) {
        Group &to = formed[slot[i]], &from = formed[slot[j]];
        bool fits = &to != &from && to.size + from.size <= max_size_;
        for (int k = 0; fits && k < to.size * from.size; ++k) {
            const Spot &a = to.spot(k % to.size), &b = from.spot(k / to.size);
            fits = std::max(abs(a.dx(b)), abs(a.dy(b))) <= 2 * margin_ + 1.5f;
        }
        if (!fits) continue;
        for (const int target = slot[i]; from.size > 0;)
            slot[to.members[to.size++] = from.members[--from.size]] = target;
    }
    for (const Group& group : formed) {
        if (group.size > 0) add_group(frame, group, groups);
    }
}

void Groups::add_group(Frame& frame, Group group, std::vector<Group>& groups) {
    std::sort(group.members, group.members + std::min(group.size, Group::kMaxSize));
    const Spot& first = group.spot(0);
    float low_x = 0, high_x = 0, low_y = 0, high_y = 0, background = first.background;
    for (int k = 1; k < group.size; ++k) {
        const Spot& spot = group.spot(k);
        low_x = min(spot.dx(first), low_x), high_x = max(spot.dx(first), high_x);
        low_y = min(spot.dy(first), low_y), high_y = max(spot.dy(first), high_y);
        background = min(spot.background, background);
    }
    const int half = reach_ + margin_;
    group.left = first.left + int(std::floor(first.theta[kX] + (low_x + high_x) / 2)) - half;
    group.top = first.top + int(std::floor(first.theta[kY] + (low_y + high_y) / 2)) - half;
    for (int k = 0; k < group.size; ++k) {
        float* theta = group.fit.theta + k * each_;
        std::copy_n(group.spot(k).theta, each_, theta);
        theta[kX] += float(group.spot(k).left - group.left), theta[kY] += float(group.spot(k).top - group.top);
    }
    group.fit.theta[Crowd::kCount - 1] = max(background, setting_.job.settings.solver.lowest_background + 0.01f);

    std::vector<int> others;
    const float centre = half + 0.5f, reach = centre + reach_ + 1;
    grid_.near(group.left + centre, group.top + centre, reach, [&](int j) {
        const Spot& spot = frame.spots[j];
        const float dx = float(spot.left - group.left) + spot.theta[kX] - centre;
        const float dy = float(spot.top - group.top) + spot.theta[kY] - centre;
        if (std::max(abs(dx), abs(dy)) < reach && !std::count(group.members, group.members + group.size, j))
            others.push_back(j);
    });
    std::ranges::sort(others);  // the order of a sum must not depend on where the grid's cells fall
    group.fit.first_known = int(known_.size()) / each_, group.fit.known = int(others.size());
    for (const int j : others) add_known(group, frame.spots[j]);
    groups.push_back(group);
}

void Groups::add_known(const Group& group, const Spot& spot) {
    const auto theta = known_.insert(known_.end(), spot.theta, spot.theta + each_);
    theta[kX] += float(spot.left - group.left), theta[kY] += float(spot.top - group.top);
}

void Groups::freeze(Group& group, int k) {
    CrowdFit& fit = group.fit;
    const std::size_t from = fit.first_known * each_, end = known_.size();
    known_.resize(end + fit.known * each_);
    std::copy_n(known_.begin() + from, fit.known * each_, known_.begin() + end);
    known_.insert(known_.end(), fit.theta + k * each_, fit.theta + (k + 1) * each_);
    fit.first_known = int(end) / each_, ++fit.known, --group.size;
    group.members[k] = group.members[group.size];
    for (int p = 0; p < each_; ++p) fit.theta[k * each_ + p] = fit.theta[group.size * each_ + p];
}

void Groups::fit(std::vector<Group>& groups, bool as_blob) {
    SolverSettings solver = setting_.job.settings.solver;
    solver.max_iterations = kMaxIterations;
    solver.tolerance *= 3;  // the step spans up to thirteen parameters, and the fit starts near its end
    const std::size_t at_once = 16 * std::max(1024 / boxes_.box().pixels(), 1);
    std::vector<CrowdFit> fits;
    for (int size = 1; size <= max_size_; ++size) {
        std::vector<Group*> chosen;
        for (Group& group : groups) {
            if (group.size == size) chosen.push_back(&group);
        }
        for (std::size_t first = 0; first < chosen.size(); first += at_once) {
            const std::size_t end = std::min(first + at_once, chosen.size());
            fits.clear(), boxes_.clear();
            for (std::size_t i = first; i < end; ++i) {
                boxes_.prefetch(chosen[std::min(i + 2, chosen.size() - 1)]->place());
                fits.push_back(chosen[i]->fit), boxes_.add(chosen[i]->place());
                boxes_.leave_out(chosen[i]->frame->spike_pixels, boxes_.size() - 1);
            }
            const Crowd crowd(as_blob ? Member(Blob{setting_.width}) : single_.member, size, boxes_.box());
            const CrowdJob job{boxes_.stack(), boxes_.camera(), solver, &single_, known_.data(), fits.data()};
            with_simd([&](auto simd) { crowd_kernel<simd>(crowd, job, setting_.moments); });
            for (std::size_t i = first; i < end; ++i) chosen[i]->fit = fits[i - first];
        }
    }
}

}  // namespace punctum
