#include "objective/regression/value_example.hpp"

#include <cmath>

#include "data/review.hpp"
#include "page/thumbnail.hpp"

namespace covey {
namespace {

std::vector<double> first_channel(std::span<const double> values, Index channels) {
  std::vector<double> first(values.size() / channels);
  for (std::size_t pixel = 0; pixel < first.size(); ++pixel)
    first[pixel] = values[pixel * channels];
  return first;
}

/// For each pixel, the one among its channels that is farthest from zero.
std::vector<double> errors_of(std::span<const double> targets, std::span<const double> values,
                              Index channels) {
  std::vector<double> errors(targets.size() / channels, NAN);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    double& worst = errors[i / channels];
    const double error = values[i] - targets[i];
    if (std::isnan(worst) || std::abs(error) > std::abs(worst)) worst = error;
  }
  return errors;
}

ValueRange range_of(std::span<const double> values) {
  ValueRange range;
  for (const double value : values) {
    if (!std::isnan(value)) range.add({value, value});
  }
  return range;
}

}  // namespace

std::optional<Gallery::Example> value_example(const Field& inputs, Index row, const Shape& shape,
                                              std::span<const double> targets,
                                              std::span<const double> values,
                                              const std::string& first_name) {
  const Index channels = shape.channels();
  const bool is_series = shape.rank() == 2;
  const Shape single = shape.spatial().with(1);
  if (channels != 1 && channels != 3 && !is_series) {
    auto example = value_example(inputs, row, single, first_channel(targets, channels),
                                 first_channel(values, channels), first_name);
    if (example)
      example->note += fmt::format(" This is the value {}, the first of {}.", first_name, channels);
    return example;
  }
  const ValueRange range = range_of(targets);
  if (!range) return std::nullopt;
  const std::vector<double> errors = errors_of(targets, values, channels);
  const ValueRange of_errors = range_of(errors);
  const double worst = std::max(-of_errors.least, of_errors.most);
  // A flat target, or none of an error, still needs a scale.
  const double most = range.most > range.least ? range.most : range.least + 1,
               reach = worst > 0 ? worst : 1;
  const ColourScale scale{channels == 1 ? Palette::rising : Palette::grey, range.least, most};
  const ColourScale error_scale{Palette::diverging, -reach, reach};
  const Thumbnail target(targets, shape, {.longest_side = Gallery::kSide, .scale = scale});
  return Gallery::Example{
      row,
      fmt::format("The target runs from {:.4g} to {:.4g}, and the largest error is {:.3g}.",
                  range.least, range.most, worst),
      {Thumbnail::of_row(inputs, row, {Gallery::kSide}).png(), target.png(),
       Thumbnail(values, shape, {.longest_side = Gallery::kSide, .scale = scale}).png(),
       Thumbnail(errors, single, {.longest_side = Gallery::kSide, .scale = error_scale}).png()},
      target.has_gaps(),
      is_series ? std::vector<ColourScale>() : std::vector{scale, error_scale}};
}

}  // namespace covey
