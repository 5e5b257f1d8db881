// The search for the number of sites in one group of blinks. Lengths are in typical errors.
#pragma once

#include <map>

#include "punctum/sites.hpp"
#include "sites/field.hpp"

namespace punctum::sites {

/// Seeds sites at the peaks of the density, and then deletes and splits them while the penalized likelihood rises.
/// Each trial refits only the nearest sites, so that the time grows with the blinks and no faster.
class Search {
public:
    explicit Search(std::vector<Blink> blinks) : field_(std::move(blinks)) {}

    /// `poll` is called between the passes over the sites.
    void run(const std::function<void()>& poll);
    /// Also writes each blink's label and the sites' density there, at its row.
    std::vector<FoundSite> report(int* labels, double* explained);

private:
    using Ids = std::vector<int>;

    void seed();
    Site climb_from(const Blink& start);
    void refit_all();
    void renew_background();
    bool try_deleting(int id);
    bool try_splitting(int id);
    bool try_on_each(bool (Search::*change)(int));

    Ids living() const;
    /// The sites within `reach` of a place, nearest first, and as many as leave room in a patch for one more.
    Ids nearest(const Vector& place, double reach) const;
    /// Opens the patch around these sites, and returns copies of them.
    std::vector<Site> open(const Ids& ids);
    /// Closes the patch. The new sites take over the ids in order; a spare id is deleted and a spare site added.
    void close(const Ids& ids, const std::vector<Site>& sites);
    void add(const Site& site);

    Field field_;
    std::vector<Site> sites_;  // a deleted one has no blinks
    std::multimap<Field::Key, int> ids_by_cell_;
    Patch patch_;
    std::vector<Blink*> gathered_;
};

}  // namespace punctum::sites
