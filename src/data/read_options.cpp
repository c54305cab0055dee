#include "data/read_options.hpp"

#include <fmt/ranges.h>
#include <utility>

#include "base/error.hpp"
#include "data/layout.hpp"
#include "data/name_lists.hpp"
#include "data/space.hpp"

namespace covey {
namespace {

constexpr Index kMostSide = 8192;
constexpr Interval kAnyNumber{-1e38, 1e38};
constexpr std::array<std::string_view, 2> kMaskGridNames{"stored", "upright"};

Option channels_option(std::optional<Index>& target) {
  const auto set = [&target](const std::string& text) {
    if (text != "1" && text != "3") refuse("--channels is 1 or 3, not '{}'", text);
    target = text == "1" ? 1 : 3;
  };
  const auto get = [&target] { return target ? std::to_string(*target) : ""; };
  return {"channels", "1|3", "Make the images grey or RGB", set, get};
}

Option pixel_scale_option(ReadOptions& reading) {
  Option option = option::real(
      {"pixel-scale", "X", "Divide pixels by this instead of 255, 65535 or, for floats, 1"},
      reading.pixel_scale, {.least = 1e-30});
  option.set = [&reading, set_one = option.set](const std::string& text) {
    reading.pixel_scales.clear();
    if (text.find(',') == std::string::npos) return set_one(text);
    for (const std::string& number : names_in(text)) {
      reading.pixel_scale.reset();
      if (!number.empty()) set_one(number);
      reading.pixel_scales.push_back(std::exchange(reading.pixel_scale, {}));
    }
  };
  // A list is a text in TOML.
  option.get = [&reading, get_one = option.get] {
    std::vector<std::string> numbers;
    numbers.reserve(reading.pixel_scales.size());
    for (const std::optional<double>& scale : reading.pixel_scales)
      numbers.push_back(scale ? fmt::format("{}", *scale) : "");
    return numbers.empty() ? get_one() : fmt::format("\"{}\"", fmt::join(numbers, ","));
  };
  return option;
}

}  // namespace

Extent ReadOptions::extent(int spatial_axes) const {
  if (size.size() > 1 && std::ssize(size) != spatial_axes) {
    refuse("--size {} does not suit samples with {} axes", fmt::join(size, "x"), spatial_axes);
  }
  Shape sides;
  for (int axis = 0; axis < spatial_axes; ++axis) sides.append(size[axis % size.size()]);
  return extent_of(as_image(sides.with(1)));
}

Options options_of(ReadOptions& reading) {
  Option layout =
      option::text({"layout", "AXES",
                    "The order of the axes, such as nhwc, nchw, nlc or ndhwc (default: guessed)"},
                   reading.layout);
  layout.set = [&reading](const std::string& text) { reading.layout = checked_layout(text); };
  Option spacing = option::text(
      {"spacing", "median|none|LIST",
       "Resample scans to this voxel size in mm (default: the model's, or the median)"},
      reading.spacing);
  spacing.set = [&reading](const std::string& text) { reading.spacing = checked_spacing(text); };
  const Options ways{
      option::text(
          {"images", "NAMES", "The array for each input, or for each channel of the only one"},
          reading.images),
      option::text(
          {"labels", "NAMES",
           "The array of labels, values or masks, or FILE[:NAME], for each output or channel"},
          reading.labels),
      layout,
      pixel_scale_option(reading),
      option::sides({"size", "N|HxW", "Bring the samples to this size; DxHxW for volumes"},
                    reading.size, kMostSide),
      option::choice("resize", "How; crop and pad keep the proportions (default: stretch)",
                     reading.resize, std::span(kResizeNames).first(3)),
      channels_option(reading.channels),
      spacing,
      option::real({"fill", "X", "The value for inputs that are missing, in the file's units"},
                   reading.fill, kAnyNumber),
      option::text({"masks", "FOLDER|PATTERN",
                    "The masks of image files, by name; or a table's column of them"},
                   reading.masks),
      option::choice("masks-on",
                     "Whether masks lie on the images as they are stored, or as they are shown",
                     reading.masks_on, kMaskGridNames),
      option::real(
          {"threshold", "X", "Make two classes of masks: 1 above this value, and 0 for the rest"},
          reading.threshold, kAnyNumber),
      option::text(
          {"label-separator", "TEXT", "What parts the many labels in a table's cell, or none"},
          reading.label_separator),
      option::text({"splits", "COLUMN",
                    "The column of a table with each row's split, or none (default: by its cells)"},
                   reading.splits),
  };
  return ways +
         reading.accepted.options_for({Risk::blanks, Risk::scales, Risk::labels, Risk::layout});
}

Options options_of(std::string& path, ReadOptions& reading) {
  const option::Label data{
      "data", "PATH",
      "A file of arrays or series, a folder of images, shards or arrays, or a pattern"};
  const option::Label weights{
      "sample-weights", "NAMES",
      "The array with a weight for each sample or pixel, or one for each output"};
  // It is not stored, so that no run folder or data set can name a program to run.
  Option python = option::text({"python", "PATH", "The Python of a script that feeds the data"},
                               reading.feeding.python);
  python.get = [] { return std::string(); };
  return Options{option::text(data, path)} + options_of(reading) +
         Options{option::text(weights, reading.sample_weights), python};
}

Option skipping_option(ReadOptions& reading) {
  return option::toggle("skip-bad", "Leave out image files that cannot be read", reading.skips_bad);
}

}  // namespace covey
