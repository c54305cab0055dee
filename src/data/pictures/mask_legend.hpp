#pragma once

#include <map>
#include <optional>
#include <vector>

#include "data/pictures/picture.hpp"

namespace covey {

/// The label that a mask gives to what a viewer shows as one colour.
struct LegendEntry {
  Colour colour;
  std::uint8_t label;
};

/// For the labels that occur in `mask`, which was read from `path`. Empty unless they are bytes.
std::vector<LegendEntry> legend_of(const std::string& path, const Picture& mask);

/// Finds masks that look alike but have other labels, as when each has a palette of its own.
class Legends {
 public:
  void add(const std::string& path, std::span<const LegendEntry> legend);

  /// Names the first two files that disagree.
  const std::optional<std::string>& conflict() const { return conflict_; }

 private:
  std::map<Colour, std::pair<int, std::string>> labels_;  ///< each with the file that first gave it
  std::optional<std::string> conflict_;
};

}  // namespace covey
