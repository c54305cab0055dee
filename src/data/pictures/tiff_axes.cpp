#include "data/pictures/tiff_axes.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <cstring>

#include <ranges>
#include <utility>
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

using Axes = std::vector<Axis>;

double values_in(const Axes& axes) {
  double size = 1;
  for (const Axis& axis : axes) size *= static_cast<double>(axis.size);
  return size;
}

/// What follows `key`, as far as it is made of these letters.
std::string_view text_after(std::string_view text, std::string_view key, std::string_view letters) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + key.size());
  return text.substr(0, text.find_first_not_of(letters));
}

/// As in ImageJ's "channels=3" and OME's SizeC="3".
Index number_after(std::string_view text, std::string_view key) {
  return parse_number<Index>(text_after(text, key, "0123456789")).value_or(1);
}

/// Of the whole array. Without names, the last ones are the page's.
Axes of_tifffile(const Json& array, const Axes& page) {
  const std::string names = array.text_at("axes").value_or("");
  const std::vector<Json> shape = array.at("shape").items();
  Axes axes;
  for (const Json& side : shape) {
    axes.push_back(
        {names.size() == shape.size() ? static_cast<char>(std::toupper(names[axes.size()])) : 'Q',
         static_cast<Index>(std::clamp(side.number().value_or(0), 0.0, 0x1p40))});
  }
  if (names.size() == shape.size()) return axes;
  for (double rest = 1; !axes.empty() && rest < values_in(page); axes.pop_back())
    rest *= static_cast<double>(axes.back().size);
  axes.insert(axes.end(), page.begin(), page.end());
  return axes;
}

/// Along the pages.
Axes of_imagej_or_ome(std::string description, Index pages, Index samples) {
  if (!description.starts_with("ImageJ="))
    std::ranges::replace_if(description, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  const std::string_view order = text_after(description, "DimensionOrder=\"XY", "CTZ");
  Axes axes;
  for (const char letter : order) {
    const Index size = number_after(description, fmt::format(" Size{}=\"", letter));
    axes.insert(axes.begin(), {letter, letter == 'C' ? std::max<Index>(1, size / samples) : size});
  }
  if (!description.starts_with("ImageJ=")) return axes.empty() ? Axes{{'Q', pages}} : axes;
  axes = {{'T', number_after(description, "\nframes=")},
          {'Z', number_after(description, "\nslices=")},
          {'C', number_after(description, "\nchannels=")}};
  return values_in(axes) > 1 ? axes
                             : Axes{{'Q', std::max(pages, number_after(description, "\nimages="))}};
}

Axes described(const std::string& path, const std::string& description, Index pages,
               const Axes& page) {
  const Json array = Json::parse_foreign(description, "the description of " + path);
  const auto samples = std::ranges::find(page, 'S', &Axis::letter);
  Axes axes = of_imagej_or_ome(description, pages, std::max<Index>(1, samples->size));
  axes.insert(axes.end(), page.begin(), page.end());
  const double values = static_cast<double>(pages) * values_in(page);
  if (!array.at("shape").items().empty()) {
    const Axes own = of_tifffile(array, page);
    // Pages that were appended one by one each have a description of their own.
    if (values_in(own) >= values || values_in(own) != values_in(page)) axes = own;
  }
  if (values_in(axes) == values) return axes;
  refuse("{} has {}, which its description does not agree with", path, counted(pages, "page"));
}

}  // namespace

TiffAxes::TiffAxes(const std::string& path, const std::string& description, Index pages,
                   const Axes& page) {
  Axes named = described(path, description, pages, page);
  std::erase_if(named, [](const Axis& axis) { return axis.size == 1; });
  std::vector<std::string> names;
  for (const auto [letter, size] : named) {
    axes_.push_back({letter == 'Y'                    ? 'h'
                     : letter == 'X'                  ? 'w'
                     : letter == 'C' || letter == 'S' ? 'c'
                                                      : 'd',
                     size});
    names.push_back(fmt::format("{} of {}", letter, size));
  }
  const auto is_twice = [&](char letter) {
    return std::ranges::count(axes_, letter, &Axis::letter) > 1;
  };
  if (std::ranges::none_of(std::string_view("dhw"), is_twice)) return;
  refuse(
      "{} has the axes {}{}, but a sample has only one besides Y, X and its channels C. Save each "
      "sample by itself and with "
      "the names of its axes, as in tifffile.imwrite(file, array, metadata={{'axes': 'ZCYX'}})",
      path, fmt::join(names, ", "),
      std::ranges::count(named, 'Q', &Axis::letter) > 0 ? " (Q has no name)" : "");
}

ImageShape TiffAxes::shape() const {
  ImageShape shape;
  for (const auto [letter, size] : axes_)
    (letter == 'h'   ? shape.height
     : letter == 'w' ? shape.width
     : letter == 'c' ? shape.channels
                     : shape.depth) *= size;
  return shape;
}

void TiffAxes::arrange(Picture& picture, const std::string& path) const {
  picture.form.shape = shape();
  constexpr std::string_view kOrder = "dhwc";
  if (!picture.pixels ||
      std::ranges::is_sorted(axes_, {}, [&](const Axis& axis) { return kOrder.find(axis.letter); }))
    return;

  std::vector<Index> strides(axes_.size());
  Index stride = 1;
  for (const char letter : std::views::reverse(kOrder)) {
    for (Index i = std::ssize(axes_) - 1; i >= 0; --i) {
      if (axes_[i].letter == letter) strides[i] = std::exchange(stride, stride * axes_[i].size);
    }
  }
  const auto stored = std::move(picture.pixels);
  picture.allocate(path);
  const std::size_t each = size_of(picture.form.type);
  const Index run = axes_.back().size;
  for (Index first = 0; first < stride; first += run) {
    Index place = 0;
    for (Index i = std::ssize(axes_) - 1, rest = first; i >= 0; rest /= axes_[i--].size)
      place += rest % axes_[i].size * strides[i];
    for (Index x = 0; x < run; ++x)
      std::memcpy(&picture.pixels[(place + x * strides.back()) * each], &stored[(first + x) * each],
                  each);
  }
}

}  // namespace covey
