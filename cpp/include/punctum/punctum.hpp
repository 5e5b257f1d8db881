// All that most programs need: images, bounds, fits and localization, with results that own their memory.
// Lengths are in pixels, and pixel (row, column) covers [column, column + 1) x [row, row + 1).
// Bad arguments throw std::invalid_argument.
#pragma once

#include <ranges>
#include <span>
#include <stdexcept>
#include <vector>

#include "punctum/localize.hpp"

namespace punctum {

/// The PixelType of a C++ type. It does not compile for a type that has none.
template <class Pixel>
constexpr PixelType pixel_type_of() {
    if constexpr (std::same_as<Pixel, std::uint8_t>) return PixelType::uint8;
    if constexpr (std::same_as<Pixel, std::uint16_t>) return PixelType::uint16;
    if constexpr (std::same_as<Pixel, std::int16_t>) return PixelType::int16;
    if constexpr (std::same_as<Pixel, std::uint32_t>) return PixelType::uint32;
    if constexpr (std::same_as<Pixel, std::int32_t>) return PixelType::int32;
    if constexpr (std::same_as<Pixel, float>) return PixelType::float32;
    if constexpr (std::same_as<Pixel, double>) return PixelType::float64;
}

/// A view of images that follow each other in a vector, span or array, each in row order.
template <std::ranges::contiguous_range Pixels>
    requires std::ranges::borrowed_range<Pixels>
Stack view_images(Pixels&& pixels, Box box) {
    constexpr PixelType type = pixel_type_of<std::ranges::range_value_t<Pixels>>();
    const std::ptrdiff_t image_size = std::ptrdiff_t(box.rows) * box.columns;
    const std::ptrdiff_t size = std::ranges::ssize(pixels);
    if (box.rows < 1 || box.columns < 1 || size % image_size != 0) {
        throw std::invalid_argument("the pixels are not a whole number of images of that size");
    }
    return {std::ranges::data(pixels), type, size / image_size, box, image_size, box.columns, 1};
}

/// The mean photons in each pixel, in row order. `parameters` are x, y, photons, the model's own, and background.
std::vector<double> expected_image(const Psf& psf, Box box, const std::vector<double>& parameters);

/// The Cramér-Rao bound under the camera's exact law, as a standard deviation for each parameter. It is 0 for those
/// that are not `free`, and infinite for the others if the image does not determine them all.
std::vector<double> crlb(const Psf& psf, Box box, const std::vector<double>& parameters, const Camera& camera = {},
                         FreeMask free = ~0u);

/// A fitted parameter.
struct Estimate {
    double value, error;  ///< the error is a standard deviation
};

/// Results with a row for each spot. The accessors do not check their arguments.
class Fits {
public:
    Fits(int parameters, Localizations columns) : parameters_(parameters), columns_(std::move(columns)) {}

    std::ptrdiff_t size() const { return std::ssize(columns_.status); }
    /// The place in the stack of the row's spot or frame.
    int image(std::ptrdiff_t row) const { return columns_.frame[row]; }
    Status status(std::ptrdiff_t row) const { return columns_.status[row]; }
    int iterations(std::ptrdiff_t row) const { return columns_.iterations[row]; }
    /// The chance of a fit this poor if the model is right.
    double p_value(std::ptrdiff_t row) const { return at(row, 2 * parameters_); }

    /// Parameter p of the model. x and y count from the corner of the image.
    Estimate parameter(std::ptrdiff_t row, int p) const {
        int corner = 0;
        if (p == kX) corner = columns_.left[row];
        if (p == kY) corner = columns_.top[row];
        return {corner + at(row, 2 * p), at(row, 2 * p + 1)};
    }
    Estimate x(std::ptrdiff_t row) const { return parameter(row, kX); }
    Estimate y(std::ptrdiff_t row) const { return parameter(row, kY); }
    Estimate photons(std::ptrdiff_t row) const { return parameter(row, kPhotons); }
    Estimate background(std::ptrdiff_t row) const { return parameter(row, parameters_ - 1); }

private:
    double at(std::ptrdiff_t row, int column) const { return columns_.values[column * size() + row]; }

    int parameters_;
    Localizations columns_;
};

/// Fits one emitter, or one pair, to each image. Every image gets a row, whose status says whether to believe it.
/// No starting values are needed; `initial` may give them, and the values of fixed parameters, in the model's order.
Fits fit_spots(const Psf& psf, const Stack& spots, const Camera& camera = {}, const FitSettings& settings = {},
               const Execution& execution = {}, std::span<const Given> initial = {});

/// Finds and fits the emitters in each frame, overlapping ones included. Every row has the status ok.
/// A model with a Depth is searched over its range of z, whatever `detection.has_z` says.
Fits localize_frames(const Emitter& psf, const Stack& frames, const Camera& camera, const Detection& detection,
                     const Execution& execution = {});

}  // namespace punctum
