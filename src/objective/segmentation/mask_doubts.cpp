#include "objective/segmentation/mask_doubts.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "data/pictures/mask_file.hpp"

namespace covey {
namespace {

/// Fewer could well be classes, whatever they look like.
constexpr std::size_t kFewestLabels = 5;

struct Look {
  /// For each label, its pixels, and those of them that begin a square of two by two.
  std::map<Index, std::pair<Index, Index>> pixels;
  std::vector<std::set<Index>> labels;  ///< of each mask, without 0

  void add(const Field& mask, const std::set<Index>& known) {
    const std::vector<double> values = mask.numbers(0);
    const Index width = as_image(mask.shape).width, down = mask.shape.rank() > 2 ? width : 0;
    std::set<Index>& own = labels.emplace_back();
    for (Index first = 0, end = 0; first < std::ssize(values); first = end) {
      const double value = values[first];
      Index inner = 0;
      for (end = first + 1; end % width != 0 && values[end] == value; ++end)
        inner += end + down < std::ssize(values) && values[end + down] == value &&
                         values[end + down - 1] == value
                     ? 1
                     : 0;
      if (std::isnan(value) || !known.contains(std::llround(value))) continue;
      pixels[std::llround(value)].first += end - first;
      pixels[std::llround(value)].second += inner;
      if (value != 0) own.insert(std::llround(value));
    }
  }

  /// Most labels lie only in lines or specks.
  bool is_thin() const {
    return 2 * std::ranges::count_if(
                   pixels,
                   [](const auto& label) { return 4 * label.second.second < label.second.first; }) >
           std::ssize(pixels);
  }

  /// The masks count from 1 to different ends.
  bool is_counted() const {
    std::set<Index> ends;
    Index counting = 0;
    for (const std::set<Index>& own : labels) {
      const bool counts =
          own.empty() || (*own.begin() > 0 && 10 * std::ssize(own) >= 9 * *own.rbegin());
      counting += counts ? 1 : 0;
      if (counts && !own.empty()) ends.insert(*own.rbegin());
    }
    return 5 * counting >= 4 * std::ssize(labels) &&
           (ends.size() > 2 || (ends.size() == 2 && *ends.rbegin() >= *ends.begin() + 3));
  }
};

}  // namespace

std::optional<std::string> doubt_of_labels(const Field& masks, const std::set<Index>& labels) {
  constexpr Index kMostMasks = 32, kMostPixels = 1 << 24;
  if (labels.size() < kFewestLabels) return std::nullopt;
  Look look;
  const Index count =
      std::min(masks.count, std::clamp<Index>(kMostPixels / masks.shape.size(), 4, kMostMasks));
  for (Index i = 0; i < count; ++i) look.add(masks.row(i * masks.count / count), labels);

  const bool has_wide_gaps = 2 * (*labels.rbegin() - *labels.begin()) > 3 * std::ssize(labels);
  if (look.is_thin() && has_wide_gaps) {
    const double brightest = brightness_of(static_cast<double>(std::ranges::max(
        labels, {}, [](Index label) { return brightness_of(static_cast<double>(label)); })));
    return fmt::format(
        "has {} values, most of them only along edges, as smoothing or JPEG leaves them. "
        "--threshold {} makes two classes of them",
        labels.size(), std::floor(brightest / 2));
  }
  if (look.is_thin() || !look.is_counted()) return std::nullopt;
  return "seems to number the objects in each mask, which would make each a class of its own. "
         "--threshold 0 makes two classes, the objects and the rest";
}

}  // namespace covey
