// Seeds, refits, deletes and splits sites.
#include "sites/search.hpp"

#include <numbers>

namespace punctum::sites {
namespace {

/// What a site's price rises by for each blink of the strongest site around. Real errors are only roughly Gaussian:
/// this is what a second site gains if they are a third too small, and without it any well-sampled site would fall
/// apart.
constexpr double kPricePerBlink = 0.1;

constexpr double kSamePeak = 2;     // two equal Gaussians that are closer than this have one peak
constexpr double kNeighbourly = 5;  // sites that are further apart share under 1% of their blinks
constexpr int kSteps = 4;           // of a refit, which the next pass continues
constexpr int kStepsOfTrial = 12;   // of a fit whose likelihood decides a trial
constexpr int kMostPasses = 6;      // a further one changes hardly a site in a thousand

double price(const std::vector<Site>& around) {
    return kPriceOfSite + kPricePerBlink * std::ranges::max(around, {}, &Site::blinks).blinks;
}

/// Whether one site might serve for two. The loss is that for blinks with the typical error and no doubt of their site.
bool could_be_one(const Site& a, const Site& b) {
    constexpr double kMargin = 3;  // prices, for blinks with larger errors and for the help of other neighbours
    const double blinks = a.blinks + b.blinks;
    const double loss = a.blinks * b.blinks / blinks * squared_distance(a.at, b.at) / 2 - blinks * std::numbers::ln2;
    return loss < kMargin * price({a, b});
}

}  // namespace

void Search::run(const std::function<void()>& poll) {
    // The background starts with all blinks and falls. From below, it would leave a site on every chance clump.
    field_.measure_background();
    seed();
    renew_background();
    refit_all();
    for (int pass = 0; pass < kMostPasses; ++pass) {
        poll();
        renew_background();
        const bool has_deleted = try_on_each(&Search::try_deleting);
        const bool has_split = try_on_each(&Search::try_splitting);
        if (!has_deleted && !has_split) break;
    }
    renew_background();
    refit_all();
}

void Search::seed() {
    constexpr double kCovered = 9;  // the chi-square within which a blink would only climb to the same peak
    for (Blink& start : field_.blinks()) {
        if (!start.is_fitted || start.explained > 0) continue;
        const Site peak = climb_from(start);
        const bool is_new = nearest(peak.at, kSamePeak).empty();
        if (is_new && peak.blinks > 0) add(peak);
        // Until the background is renewed, `explained` only marks the blinks that need no climb.
        field_.around(peak.at, [&](Blink& blink) { blink.explained += blink.chi_square(peak.at) < kCovered; });
    }
}

/// The nearest peak of the density, by mean shift. It has no blinks if the start is alone.
Site Search::climb_from(const Blink& start) {
    constexpr int kMostSteps = 8;
    constexpr double kArrived = 0.2;
    constexpr double kNear = 6;  // covers a climb of three errors, and the kernel around its end
    gathered_.clear();
    field_.around(start.at, [&](Blink& blink) {
        if (blink.is_fitted && squared_distance(blink.at, start.at) < kNear * kNear) gathered_.push_back(&blink);
    });
    Site peak{start.at, 0};
    if (gathered_.size() < 2) return peak;
    for (int step = 0; step < kMostSteps; ++step) {
        Vector sum{};
        double total = 0;
        for (const Blink* blink : gathered_) {
            const double weight = std::exp(float(-squared_distance(blink->at, peak.at) / 2));
            total += weight;
            for (int axis = 0; axis < 3; ++axis) sum[axis] += weight * blink->at[axis];
        }
        const Vector before = peak.at;
        peak = {{sum[0] / total, sum[1] / total, sum[2] / total}, 2 * total};  // a site's blinks weigh about a half
        if (squared_distance(peak.at, before) < kArrived * kArrived) break;
    }
    return peak;
}

void Search::refit_all() {
    for (const int id : living()) {
        std::vector<Site> site = open({id});
        patch_.refine(site, kSteps);
        close({id}, site);
    }
}

void Search::renew_background() {
    for (Blink& blink : field_.blinks()) blink.explained = 0;
    for (const Site& site : sites_) {
        if (site.blinks == 0) continue;
        field_.around(site.at, [&](Blink& blink) { blink.explained += site.blinks * blink.density(site.at); });
    }
    field_.measure_background();
}

bool Search::try_deleting(int id) {
    Ids ids = nearest(sites_[id].at, kNeighbourly);
    std::erase_if(ids, [&](int other) { return other == id || !could_be_one(sites_[id], sites_[other]); });
    ids.push_back(id);
    std::vector<Site> with = open(ids);
    patch_.refine(with, kSteps);
    std::vector<Site> without(with.begin(), with.end() - 1);
    if (!without.empty()) patch_.refine(without, kStepsOfTrial);

    const bool is_spare = patch_.log_likelihood(with) - patch_.log_likelihood(without) < price(with);
    close(ids, is_spare ? without : with);
    return is_spare;
}

bool Search::try_splitting(int id) {
    const auto halves = patch_.halves(open({id})[0]);
    if (!halves) return false;
    Ids ids = nearest(sites_[id].at, kNeighbourly);
    std::erase(ids, id);
    ids.resize(std::min<std::size_t>(ids.size(), kMostInPatch - 2));
    ids.push_back(id);
    std::vector<Site> whole = open(ids);
    std::vector<Site> split(whole.begin(), whole.end() - 1);
    split.insert(split.end(), halves->begin(), halves->end());
    patch_.refine(whole, kSteps);
    patch_.refine(split, kStepsOfTrial);

    const bool pays = patch_.log_likelihood(split) - patch_.log_likelihood(whole) > price(whole);
    close(ids, pays ? split : whole);
    return pays;
}

/// Tries a change on each site, the weakest first, and returns whether any was made.
bool Search::try_on_each(bool (Search::*change)(int)) {
    Ids ids = living();
    std::ranges::stable_sort(ids, {}, [&](int id) { return sites_[id].blinks; });
    bool has_changed = false;
    for (const int id : ids)
        if (sites_[id].blinks > 0) has_changed |= (this->*change)(id);
    return has_changed;
}

std::vector<FoundSite> Search::report(int* labels, double* explained) {
    const std::span<Blink> blinks = field_.blinks();
    std::vector<double> likeliest;
    for (const Blink& blink : blinks) {
        likeliest.push_back(blink.background);
        explained[blink.row] = blink.explained;
    }
    std::vector<FoundSite> found;
    for (const int id : living()) {
        const Site site = open({id})[0];
        field_.around(site.at, [&](const Blink& blink) {
            const double density = site.blinks * blink.density(site.at);
            double& best = likeliest[&blink - blinks.data()];
            if (density <= best) return;
            best = density;
            labels[blink.row] = int(found.size());
        });
        found.push_back({site.at, patch_.errors(site), site.blinks, patch_.log_likelihood({&site, 1})});
    }
    return found;
}

Search::Ids Search::living() const {
    Ids ids;
    for (int id = 0; id < std::ssize(sites_); ++id)
        if (sites_[id].blinks > 0) ids.push_back(id);
    return ids;
}

Search::Ids Search::nearest(const Vector& place, double reach) const {
    const auto distance = [&](int id) { return squared_distance(sites_[id].at, place); };
    Ids ids;
    Field::rows_around(Field::key_of(place), [&](Field::Key first, Field::Key last) {
        for (auto entry = ids_by_cell_.lower_bound(first); entry != ids_by_cell_.end() && entry->first <= last; ++entry)
            if (distance(entry->second) < reach * reach) ids.push_back(entry->second);
    });
    std::ranges::sort(ids, {}, distance);
    ids.resize(std::min<std::size_t>(ids.size(), kMostInPatch - 1));
    return ids;
}

std::vector<Site> Search::open(const Ids& ids) {
    constexpr double kInTouch = 36;  // a chi-square, and a squared distance, that leave the sites room to move
    constexpr double kClose = 16;
    std::vector<Site> sites;
    for (const int id : ids) sites.push_back(sites_[id]);
    gathered_.clear();
    field_.around(sites.back().at, [&](Blink& blink) {
        const auto touches = [&](const Site& site) {
            return blink.chi_square(site.at) < kInTouch || squared_distance(blink.at, site.at) < kClose;
        };
        if (blink.is_fitted && std::ranges::any_of(sites, touches)) gathered_.push_back(&blink);
    });
    patch_.open(gathered_, sites);
    return sites;
}

void Search::close(const Ids& ids, const std::vector<Site>& sites) {
    patch_.close(sites);
    for (std::size_t i = 0; i < ids.size(); ++i) {
        Site& site = sites_[ids[i]];
        const auto [first, last] = ids_by_cell_.equal_range(Field::key_of(site.at));
        auto entry = ids_by_cell_.extract(std::find_if(first, last, [&](auto& pair) { return pair.second == ids[i]; }));
        site = i < sites.size() ? sites[i] : Site{};
        entry.key() = Field::key_of(site.at);
        if (site.blinks > 0) ids_by_cell_.insert(std::move(entry));
    }
    if (sites.size() > ids.size() && sites.back().blinks > 0) add(sites.back());
}

void Search::add(const Site& site) {
    ids_by_cell_.emplace(Field::key_of(site.at), int(sites_.size()));
    sites_.push_back(site);
}

}  // namespace punctum::sites
