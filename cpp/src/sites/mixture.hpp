// The model: each site gives a Poisson number of blinks, which scatter about it by their own Gaussian errors.
// Lengths are in typical errors.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

namespace punctum::sites {

using Vector = std::array<double, 3>;

inline double squared_distance(const Vector& a, const Vector& b) {
    const Vector step{a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return step[0] * step[0] + step[1] * step[1] + step[2] * step[2];
}

struct Blink {
    Vector at;
    Vector precision;  ///< 1 / error^2, and 0 along z in a plane
    double peak;       ///< the height of its error's density
    double background = 0;
    double explained = 0;  ///< the density of all sites at this blink
    int row;
    bool is_fitted;

    double chi_square(const Vector& place) const {
        const Vector step{at[0] - place[0], at[1] - place[1], at[2] - place[2]};
        return step[0] * step[0] * precision[0] + step[1] * step[1] * precision[1] + step[2] * step[2] * precision[2];
    }

    /// The density of this blink, if it came from that place.
    double density(const Vector& place) const {
        constexpr double kNegligible = 32;  // a chi-square at which the density is 1e-7 of its peak
        const double squares = chi_square(place);
        return squares < kNegligible ? peak * std::exp(float(-squares / 2)) : 0;
    }
};

struct Site {
    Vector at;
    double blinks;
};

/// A few sites and the blinks around them. All other sites are held as they are.
class Patch {
public:
    /// Takes these sites out of the model of these blinks.
    void open(std::span<Blink* const> blinks, std::span<const Site> sites);
    /// Puts these sites in their place.
    void close(std::span<const Site> sites) const;

    /// Takes steps of expectation-maximization, until the sites rest or the steps are used up.
    void refine(std::span<Site> sites, int steps) const;
    double log_likelihood(std::span<const Site> sites) const;

    /// Two sites to try in place of the patch's only one, if its blinks scatter more widely than their errors.
    std::optional<std::array<Site, 2>> halves(const Site& site) const;
    /// The standard errors of the patch's only site.
    Vector errors(const Site& site) const;

private:
    struct Member {
        Blink* blink;
        double rest;  ///< the density of the background and of the other sites

        double share_of(const Site& site) const {
            const double own = site.blinks * blink->density(site.at);
            return own / (own + rest);
        }
    };
    std::vector<Member> members_;
};

/// The most sites in a patch.
inline constexpr int kMostInPatch = 8;

}  // namespace punctum::sites
