#include "inference/restoring.hpp"
#include <tuple>
#include "base/error.hpp"

namespace covey {
namespace {

std::vector<float> converted(std::vector<float> values, const Extent& from, const Extent& to,
                             const Turn& turn) {
  const Index channels = std::ssize(values) / from.volume();
  const Conversion conversion{
      {with_channels(from, channels), Type::f32}, {with_channels(to, channels), Type::f32}, turn};
  if (conversion.changes_nothing()) return values;
  std::vector<float> result(to.volume() * channels);
  convert(conversion, std::as_bytes(std::span(values)).data(),
          std::as_writable_bytes(std::span(result)));
  return result;
}

}  // namespace

Restoring::Restoring(const PreparedPictures& pictures, Index sample) {
  const SampleFiles& files = pictures.plan.files;
  const Picture header = files.image(*pictures.all, sample, Reading::header);
  route_ = pictures.plan.route_of(Finding::of(header, files));
  if (route_.frame != pictures.frames[sample])
    refuse("{} has changed since it was opened", pictures.all->path(sample));
  if (header.is_scan()) back_ = route_.turn.inverse();
  has_place_ = header.place.has_value();
}

std::vector<float> Restoring::plane(std::span<const double> map, Index channel) const {
  const Extent& sides = route_.resampled;
  const Index channels = std::ssize(map) / route_.frame.volume();
  const auto [depth, height, width] = framings(sides, route_.frame, route_.resize);
  std::vector<float> values;
  values.reserve(sides.volume());
  for (Index z = 0; z < sides.depth; ++z) {
    for (Index y = 0; y < sides.height; ++y) {
      const Index row = (depth.place_of(z) * height.frame + height.place_of(y)) * width.frame;
      for (Index x = 0; x < sides.width; ++x)
        values.push_back(static_cast<float>(map[(row + width.place_of(x)) * channels + channel]));
    }
  }
  return converted(std::move(values), sides, route_.upright, {});
}

// One class at a time, since a scan may have far more voxels than the network saw.
std::vector<float> Restoring::likeliest(std::span<const double> probabilities) const {
  std::vector<float> best = plane(probabilities, 0), classes(best.size());
  for (Index c = 1; c < std::ssize(probabilities) / route_.frame.volume(); ++c) {
    const std::vector<float> own = plane(probabilities, c);
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (own[i] > best[i])
        std::tie(best[i], classes[i]) = std::pair(own[i], static_cast<float>(c));
    }
  }
  return classes;
}

std::vector<float> Restoring::prediction(const Objective& objective,
                                         std::vector<double> estimate) const {
  if (objective.task().picks_a_class() && route_.resampled != route_.upright)
    return converted(likeliest(estimate), route_.upright, extent(), back_);
  objective.decide(estimate);
  const Index channels = std::ssize(estimate) / route_.frame.volume();
  std::vector<float> values(route_.upright.volume() * channels);
  for (Index c = 0; c < channels; ++c) {
    for (Index pixel = 0; const float value : plane(estimate, c))
      values[pixel++ * channels + c] = value;
  }
  return converted(std::move(values), route_.upright, extent(), back_);
}

}  // namespace covey
