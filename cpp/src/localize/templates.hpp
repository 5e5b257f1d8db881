// The filters that detect a PSF.
#pragma once

#include <vector>

#include "kernels/detect.hpp"

namespace punctum {

class TemplateBank {
public:
    /// One template, or for a PSF with z as many as it takes for every z to resemble one.
    TemplateBank(const Psf& psf, const Detection& detection);
    TemplateBank(const TemplateBank&) = delete;

    Templates view() const {
        return {templates_.data(), int(templates_.size()), threshold_, extents_.data(), int(extents_.size())};
    }

    /// Whether the PSF is more than one separable peak, so that a part of it can pass for another emitter.
    bool is_lobed() const;

private:
    std::vector<std::vector<float>> taps_;
    std::vector<Template> templates_;
    std::vector<Extent> extents_;
    float threshold_;  // see Templates::threshold
};

}  // namespace punctum
