// Forms groups of close spots, places a box on each, and fits the groups in batches of equal size.
#include "localize/groups.hpp"

#include <tuple>

#include "kernels/spline_crowd.hpp"

namespace punctum {
namespace {

constexpr int kMaxIterations = 12;  // a crowd that needs more goes on in the next round
// A crowd's step spans up to thirteen parameters and its fit starts near the end, so a looser tolerance will do.
constexpr float kToleranceFactor = 3;
// A trial ends with a step of about one standard error. That leaves its deviance far within the gain that it needs.
constexpr float kTrialToleranceFactor = 10;
// Spots are fitted together below this share of the distance at which their extents touch. Less makes smaller groups,
// but more rounds.
constexpr float kLink = 0.75f;
// A spline's box leaves this many pixels around its members, for their tails, the background and hidden neighbours.
constexpr float kRim = 4;
// Its sides are multiples of these, which fills the lanes with pixels and lets many boxes be loaded together.
constexpr int kColumnStep = 8;
constexpr int kRowStep = 4;
// Members may span this many pixels more than the margins of their box, at the cost of the outer members' tails.
constexpr float kExtraSpan = 1.5f;
// The background starts this many photons above its bound, so that the first step can go either way.
constexpr float kAboveLowestBackground = 0.01f;
// A batch has a multiple of the widest vector's lanes, and about this many pixels a lane, to stay in the cache.
constexpr int kWidestLanes = 16;
constexpr int kBatchPixelsPerLane = 1024;
constexpr int kPrefetchAhead = 2;  // boxes

int round_up(float length, int step) { return step * int(std::ceil(length / step)); }

/// Three fifths of a single spot's reach, rounded up. A wider margin holds wider groups, but slows every fit.
int group_margin(int reach) { return (3 * reach + 4) / 5; }

}  // namespace

Groups::Groups(const Context& context)
    : context_(context),
      parameters_per_emitter_(context.parameters_per_emitter),
      max_size_((Crowd::kCount - 1) / parameters_per_emitter_),
      reach_(context.job.detection.reach),
      margin_(group_margin(reach_)),
      is_spline_(std::holds_alternative<Spline>(context.psf)),
      boxes_(context.job, reach_ + margin_),
      single_(std::visit([](const auto& model) { return Member(model); }, context.psf), 1, boxes_.box()),
      grid_(context.job.frames.box, 4 * reach_ + 2) {}

/// A PSF with z is small near its focus, and reaches the edge of a single spot's box only at the ends of its range.
Extent Groups::extent_of(const Spot& spot) const {
    const bool is_z_doubtful = spot.status == Status::at_limit || spot.is_beyond_z_range || spot.is_unexplained;
    if (!context_.job.detection.has_z || is_z_doubtful) return {float(reach_), float(reach_)};
    const Templates& templates = context_.templates;
    const ShapeParameter z = single_.limits[kShape];
    const float plane = (spot.theta[kShape] - z.lower) / (z.upper - z.lower) * templates.planes;
    const Extent lit = templates.extents[int(clamp(plane, 0.0f, templates.planes - 1.0f))];
    return {min(lit.x + 1, float(reach_)), min(lit.y + 1, float(reach_))};
}

/// The squared distance of two spots, in units of that at which their extents touch.
float Groups::separation(const Spot& a, const Spot& b) const {
    const Extent first = extent_of(a);
    const Extent second = extent_of(b);
    const float x = a.dx(b) / (first.x + second.x);
    const float y = a.dy(b) / (first.y + second.y);
    return x * x + y * y;
}

void Groups::activate_neighbours(Frame& frame, bool from_all) {
    std::vector<Spot>& spots = frame.spots;
    std::vector<int> sources;
    for (int i = 0; i < std::ssize(spots); ++i) {
        if (from_all ? spots[i].is_in_model : spots[i].is_active) sources.push_back(i);
    }
    if (sources.empty()) return;
    grid_.fill(spots);
    const float contact = 2 * reach_ + 0.5f;  // spots closer than this light each other's boxes
    for (const int i : sources) {
        const Spot& source = spots[i];
        grid_.near(source.x(), source.y(), contact, [&](int j) {
            if (j != i && spots[j].squared_distance(source) < contact * contact) {
                spots[j].is_active = true;
                spots[j].is_addition_tried = false;
            }
        });
    }
}

void Groups::form(Frame& frame, std::vector<Group>& groups) {
    std::vector<Spot>& spots = frame.spots;
    std::vector<int> group_of(spots.size(), -1);
    std::vector<Group> formed;
    const auto join = [&](int i) {
        if (group_of[i] >= 0) return;
        group_of[i] = int(formed.size());
        formed.push_back({.frame = &frame, .top = 0, .left = 0, .box = {}, .size = 1, .members = {i}, .fit = {}});
    };
    for (int i = 0; i < std::ssize(spots); ++i) {
        if (spots[i].is_active && spots[i].is_in_model) join(i);
        spots[i].is_active = false;
    }
    if (formed.empty()) return;
    grid_.fill(spots);

    // The closest spots are joined first, as long as their group fits into one box and one crowd.
    std::vector<Link> links;
    for (int g = 0; g < std::ssize(formed); ++g) {
        const int i = formed[g].members[0];
        grid_.near(spots[i].x(), spots[i].y(), 2 * kLink * reach_, [&](int j) {
            const float squared = separation(spots[j], spots[i]);
            if (j != i && squared < kLink * kLink) {
                join(j);
                if (i < j) links.push_back({squared, i, j});
            }
        });
    }
    std::ranges::sort(links);
    for (const Link& link : links) {
        const int target = group_of[link.first];
        Group& to = formed[target];
        Group& from = formed[group_of[link.second]];
        if (&to == &from || !can_merge(to, from)) continue;
        while (from.size > 0) {
            const int member = from.members[--from.size];
            to.members[to.size++] = member;
            group_of[member] = target;
        }
    }
    for (Group group : formed) {
        if (group.size == 0) continue;
        set_box_and_start(group);
        fix_neighbours(group);
        groups.push_back(group);
    }
}

/// Whether the members of two groups fit into one crowd and one box.
bool Groups::can_merge(const Group& a, const Group& b) const {
    if (a.size + b.size > max_size_) return false;
    for (int i = 0; i < a.size; ++i) {
        for (int j = 0; j < b.size; ++j) {
            const float span = std::max(abs(a.spot(i).dx(b.spot(j))), abs(a.spot(i).dy(b.spot(j))));
            if (!(span <= 2 * margin_ + kExtraSpan)) return false;
        }
    }
    return true;
}

/// Centres the group's box on its members, and starts its fit from their parameters.
void Groups::set_box_and_start(Group& group) const {
    std::sort(group.members, group.members + std::min(group.size, Group::kMaxSize));
    const Spot& first = group.spot(0);
    float low_x = 0, high_x = 0, low_y = 0, high_y = 0;
    for (int k = 0; k < group.size; ++k) {
        const Spot& spot = group.spot(k);
        const Extent extent = is_spline_ ? extent_of(spot) : Extent{};
        low_x = min(spot.dx(first) - extent.x, low_x);
        high_x = max(spot.dx(first) + extent.x, high_x);
        low_y = min(spot.dy(first) - extent.y, low_y);
        high_y = max(spot.dy(first) + extent.y, high_y);
    }
    const int side = 2 * (reach_ + margin_) + 1;
    group.box = {side, side};
    if (is_spline_) {
        group.box = {round_up(high_y - low_y + 2 * kRim, kRowStep), round_up(high_x - low_x + 2 * kRim, kColumnStep)};
    }
    const auto corner = [](float centre, int length) { return int(std::floor(centre - 0.5f * (length - 1))); };
    group.left = first.left + corner(first.theta[kX] + (low_x + high_x) / 2, group.box.columns);
    group.top = first.top + corner(first.theta[kY] + (low_y + high_y) / 2, group.box.rows);
    for (int k = 0; k < group.size; ++k) {
        float* theta = group.fit.theta + k * parameters_per_emitter_;
        std::copy_n(group.spot(k).theta, parameters_per_emitter_, theta);
        theta[kX] += float(group.spot(k).left - group.left);
        theta[kY] += float(group.spot(k).top - group.top);
    }
}

/// The start of a group's fit in the box with this index. At first, its background is the lowest of its members'.
CrowdFit Groups::start_of(const Group& group, std::ptrdiff_t box) const {
    CrowdFit start = group.fit;
    if (group.is_fitted) return start;
    float background = std::numeric_limits<float>::infinity();
    for (int k = 0; k < group.size; ++k) {
        const float* theta = start.theta + k * parameters_per_emitter_;
        background = min(group.spot(k).background - boxes_.known_background(box, theta[kX], theta[kY]), background);
    }
    const float lowest = context_.job.settings.solver.lowest_background + kAboveLowestBackground;
    start.theta[Crowd::kCount - 1] = max(background, lowest);
    return start;
}

void Groups::finish(Group& group, const CrowdFit& fit, std::ptrdiff_t box) const {
    group.fit = fit;
    group.is_fitted = true;
    for (int k = 0; k < group.size; ++k) {
        const float* theta = fit.theta + k * parameters_per_emitter_;
        group.known_background[k] = boxes_.known_background(box, theta[kX], theta[kY]);
    }
}

/// Holds fixed all other spots whose light reaches the group's box.
void Groups::fix_neighbours(Group& group) {
    const Frame& frame = *group.frame;

    std::vector<int> others;
    const float centre_x = 0.5f * group.box.columns;
    const float centre_y = 0.5f * group.box.rows;
    const float beyond = reach_ + 1.0f;
    grid_.near(group.left + centre_x, group.top + centre_y, max(centre_x, centre_y) + beyond, [&](int j) {
        const Spot& spot = frame.spots[j];
        const float dx = float(spot.left - group.left) + spot.theta[kX] - centre_x;
        const float dy = float(spot.top - group.top) + spot.theta[kY] - centre_y;
        const bool is_member = std::count(group.members, group.members + group.size, j) > 0;
        if (abs(dx) < centre_x + beyond && abs(dy) < centre_y + beyond && !is_member) others.push_back(j);
    });
    std::ranges::sort(others);  // the order of a sum must not depend on where the grid's cells fall
    group.fit.first_fixed = int(fixed_.size()) / parameters_per_emitter_;
    group.fit.fixed_count = int(others.size());
    for (const int j : others) add_fixed(group, frame.spots[j]);
}

void Groups::add_fixed(const Group& group, const Spot& spot) {
    const auto theta = fixed_.insert(fixed_.end(), spot.theta, spot.theta + parameters_per_emitter_);
    theta[kX] += float(spot.left - group.left);
    theta[kY] += float(spot.top - group.top);
}

void Groups::freeze(Group& group, int k) {
    CrowdFit& fit = group.fit;
    // The group's fixed emitters must stay contiguous, so they are copied to the end before the new one joins them.
    const std::size_t from = fit.first_fixed * parameters_per_emitter_;
    const std::size_t end = fixed_.size();
    fixed_.resize(end + fit.fixed_count * parameters_per_emitter_);
    std::copy_n(fixed_.begin() + from, fit.fixed_count * parameters_per_emitter_, fixed_.begin() + end);
    fixed_.insert(fixed_.end(), fit.theta + k * parameters_per_emitter_, fit.theta + (k + 1) * parameters_per_emitter_);
    fit.first_fixed = int(end) / parameters_per_emitter_;
    ++fit.fixed_count;
    --group.size;
    group.members[k] = group.members[group.size];
    for (int p = 0; p < parameters_per_emitter_; ++p) {
        fit.theta[k * parameters_per_emitter_ + p] = fit.theta[group.size * parameters_per_emitter_ + p];
    }
}

void Groups::fit(std::vector<Group>& groups, Purpose purpose) {
    const auto kind = [](const Group* group) { return std::tuple(group->size, group->box.rows, group->box.columns); };
    std::vector<Group*> sorted;
    for (Group& group : groups) sorted.push_back(&group);
    // Every lane draws as many fixed emitters as the fullest of its batch has.
    std::ranges::sort(sorted, {}, [&](const Group* group) { return std::pair(kind(group), group->fit.fixed_count); });
    for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
        const int batch_size = kWidestLanes * std::max(kBatchPixelsPerLane / (*first)->box.pixels(), 1);
        while (end != sorted.end() && end - first < batch_size && kind(*end) == kind(*first)) ++end;
        fit_alike({first, end}, purpose);
    }
}

/// Fits groups that have the same number of members, and boxes of one size.
void Groups::fit_alike(std::span<Group* const> groups, Purpose purpose) {
    fits_.clear();
    boxes_.clear(groups[0]->box);
    for (std::size_t i = 0; i < groups.size(); ++i) {
        boxes_.prefetch(groups[std::min(i + kPrefetchAhead, groups.size() - 1)]->place());
        boxes_.add(groups[i]->place());
        fits_.push_back(start_of(*groups[i], i));
        boxes_.leave_out(groups[i]->frame->spike_pixels, i);
    }
    SolverSettings solver = context_.job.settings.solver;
    solver.max_iterations = kMaxIterations;
    const bool is_trial = purpose == Purpose::trial || purpose == Purpose::blob_trial;
    const bool is_blob = purpose == Purpose::blob_estimate || purpose == Purpose::blob_trial;
    solver.tolerance *= is_trial ? kTrialToleranceFactor : kToleranceFactor;
    const Crowd crowd(is_blob ? Member(Blob{context_.width}) : single_.member, groups[0]->size, boxes_.box());
    const CrowdJob job{.boxes = boxes_.stack(),
                       .camera = boxes_.camera(),
                       .settings = solver,
                       .fixed_kind = &single_,
                       .fixed = fixed_.data(),
                       .fits = fits_.data()};
    with_simd([&](auto simd) {
        (is_spline_ ? spline_crowd_kernel<simd> : crowd_kernel<simd>)(crowd, job, context_.moments);
    });
    for (std::size_t i = 0; i < groups.size(); ++i) finish(*groups[i], fits_[i], i);
}

}  // namespace punctum
