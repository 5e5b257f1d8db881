// The exact laws of a camera in float64, and the tables that their fast forms read. Everything is in photons.
#pragma once

#include "punctum/noise/octaves.hpp"

namespace punctum {

/// The logarithm of a reading's density, and its score.
struct Density {
    double log;
    double score;  ///< the derivative of `log` by the mean
};

/// A Poisson count plus Gaussian read noise, which must be above zero.
Density poisson_gaussian_density(double reading, double mean, double read_variance);

/// A Poisson count, multiplied by a register of high gain, plus read noise. With none, a reading of 0 gives its chance.
Density emccd_density(double reading, double mean, double read_variance);

/// The Fisher weights of an exact law against a pixel's mean, at one or many levels of read variance.
struct ExactTables {
    static constexpr int kLevels = 37;  ///< they span read variances from kLowestLevel to 256
    static constexpr float kLowestLevel = 1.f / 1024;
    static constexpr int kNodes = 16;
    static constexpr float kHighestMean = 64;  ///< the end of the last octave; the variance grows linearly from there

    float excess;
    /// There is one level, for the camera's read variance; or, for a map, there are two an octave from kLowestLevel up.
    int levels;
    float read_variance[kLevels];
    OctaveTable variances[kLevels];
    float dim;                           ///< above this mean, an exact law cannot gain kWorthwhile
    float node[kNodes], weight[kNodes];  ///< a quadrature rule on [0, 1]

    /// The inverse of a pixel's Fisher weight. It is at most the variance of its reading.
    template <class T>
    T variance(const T& mean, const T& pixel_variance) const {
        const OctaveReader<T> reader(clamp(mean, T(0), T(kHighestMean)));
        const T known = T(excess) * reader.photons;
        const T beyond = T(excess) * max(mean - T(kHighestMean), T(0));
        if (levels == 1) return reader(variances[0]) + beyond;
        constexpr float kLevelsPerLogUnit = 2.8853901f;  // 2 / ln 2
        const T place = clamp(T(kLevelsPerLogUnit) * log_ratio(max(pixel_variance, T(kLowestLevel)), T(kLowestLevel)),
                              T(0), T(kLevels - 1));
        T ratio(0);
        for (int k = 0; k < kLevels; ++k) {
            const T share = max(1 - abs(place - T(k)), T(0));
            if (any(share > 0)) ratio += share * reader(variances[k]) * reciprocal(known + T(read_variance[k]));
        }
        return ratio * (known + pixel_variance) + beyond;
    }
};

/// The ratio of variances, 2% in precision, from which an exact law is worth its cost.
inline constexpr float kWorthwhile = 1.02f * 1.02f;

/// The tables are computed on first use, and remembered. An excess above 1 stands for an EMCCD.
ExactTables exact_tables(float read_variance, float excess, bool mapped);

}  // namespace punctum
