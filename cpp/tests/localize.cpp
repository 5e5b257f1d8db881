// Tests of localizing whole frames.
#include "models.hpp"

using namespace punctum;

namespace {

struct Place {
    double x, y;
};

/// A noise-free frame, on a background of 20 photons.
std::vector<float> draw(const Example& example, Box size, const std::vector<Place>& places) {
    std::vector<float> frame(size.pixels(), 20);
    for (const Place place : places) {
        const auto image = expected_image(as_psf(example.psf), size, example.parameters(place.x, place.y, 4000, 0));
        for (int i = 0; i < size.pixels(); ++i) frame[i] += float(image[i]);
    }
    return frame;
}

void check_found(const Fits& fits, const std::vector<Place>& places, double tolerance) {
    CHECK(fits.size() == std::ssize(places));
    for (const Place place : places) {
        double nearest = INFINITY;
        for (int row = 0; row < fits.size(); ++row) {
            nearest = std::min(nearest, std::hypot(fits.x(row).value - place.x, fits.y(row).value - place.y));
        }
        CHECK(nearest < tolerance);
    }
}

}  // namespace

TEST_CASE("every model finds an emitter in each corner and one in the middle") {
    const Box size{29, 31};
    const std::vector<Place> places{{1.6, 1.4}, {29.3, 1.7}, {1.5, 27.4}, {29.6, 27.3}, {15.2, 14.6}};
    for (const Example& example : examples()) {
        INFO(example.name);
        const std::vector<float> frame = draw(example, size, places);
        check_found(localize_frames(example.psf, view_images(frame, size), {}, {4}), places, 0.1);
    }
}

TEST_CASE("overlapping emitters are told apart, also at the edge") {
    const Box size{23, 37};
    const std::vector<Place> places{{8.2, 2.1}, {13.1, 1.8}, {24, 12.3}, {29, 13}, {25.9, 17.2}};
    for (const int model : {0, 3, 5, 6}) {
        const Example& example = examples()[model];
        INFO(example.name);
        const std::vector<float> frame = draw(example, size, places);
        check_found(localize_frames(example.psf, view_images(frame, size), {}, {4}), places, 0.2);
    }
}

TEST_CASE("two emitters under one peak are split") {
    const Example& example = examples()[0];
    const std::vector<Place> places{{8.2, 2.1}, {10.7, 1.8}};
    const std::vector<float> frame = draw(example, {15, 19}, places);
    check_found(localize_frames(example.psf, view_images(frame, {15, 19}), {}, {}), places, 0.05);
}

TEST_CASE("a crowded frame's rows depend neither on its neighbours nor on the threads") {
    const Box size{41, 35};
    for (const int model : {0, 1, 3, 5}) {
        const Example& example = examples()[model];
        INFO(example.name);
        std::vector<Place> places;
        for (int i = 0; i < 40; ++i) places.push_back({-1 + 37 * scatter(i * i), -1 + 43 * scatter(i)});
        std::vector<float> frame = draw(example, size, places);
        std::vector<float> movie;
        for (int i = 0; i < size.pixels(); ++i) frame[i] += float(std::sqrt(12 * frame[i]) * (scatter(i * i) - 0.5));
        for (int i = 0; i < 3; ++i) movie.insert(movie.end(), frame.begin(), frame.end());
        const Fits one = localize_frames(example.psf, view_images(frame, size), {}, {4});
        const Fits all = localize_frames(example.psf, view_images(movie, size), {}, {4}, kTwoThreads);
        CHECK(one.size() > 15);
        REQUIRE(all.size() == 3 * one.size());
        for (int row = 0; row < all.size(); ++row) {
            CHECK(all.image(row) == row / one.size());
            CHECK(all.x(row).value == one.x(row % one.size()).value);
        }
    }
}

TEST_CASE("bad pixels, NaN and spikes are not emitters, with or without a camera's maps") {
    const Box size{17, 33};
    const Example& example = examples()[0];
    std::vector<float> frame = draw(example, size, {{8.3, 8.6}});
    const std::vector<std::int32_t> bad{0, 8 * 33 + 10, size.pixels() - 1};
    for (const int pixel : bad) frame[pixel] = 60000;
    frame[3 * 33 + 20] = NAN;
    frame[12 * 33 + 26] = 3000;
    const std::vector<float> ones(size.pixels(), 1);
    const Map map{1, view_images(ones, size)};
    Detection detection;
    detection.bad_pixels = bad.data();
    detection.bad_count = std::ssize(bad);
    for (const Camera& camera : {Camera{}, Camera{map, map, map}}) {
        check_found(localize_frames(example.psf, view_images(frame, size), camera, detection), {{8.3, 8.6}}, 0.02);
    }
}

TEST_CASE("frames that are flat, tiny or absent hold no emitters") {
    for (const int model : {0, 5}) {
        for (const Box size : {Box{1, 1}, {1, 40}, {40, 1}, {3, 4}, {16, 17}}) {
            for (const int frames : {0, 2}) {
                for (const float value : {0.f, 50.f, NAN}) {
                    const std::vector<float> movie(frames * size.pixels(), value);
                    CHECK(localize_frames(examples()[model].psf, view_images(movie, size), {}, {}).size() == 0);
                }
            }
        }
    }
}

TEST_CASE("a frame smaller than the box still gives its emitter") {
    const Example& example = examples()[0];
    const std::vector<float> frame = draw(example, {6, 5}, {{2.4, 3.1}});
    check_found(localize_frames(example.psf, view_images(frame, {6, 5}), {}, {5}), {{2.4, 3.1}}, 0.02);
}

TEST_CASE("bad settings of a search are refused") {
    const std::vector<float> frame(100);
    const std::int32_t past_the_end = 100;
    const auto search = [&](const Detection& detection) {
        localize_frames(examples()[0].psf, view_images(frame, {10, 10}), {}, detection);
    };
    CHECK_REFUSED(search({1}));
    CHECK_REFUSED(search({kMaxReach + 1}));
    CHECK_REFUSED(search({3, 1e-6, 0.8f, false, &past_the_end, 1}));
    CHECK_REFUSED(search({3, 1e-6, 0.8f, true}));
}
