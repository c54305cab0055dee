#pragma once

#include "objective/class_counts.hpp"
#include "page/markup.hpp"

namespace covey {

/// The scores of each class, on a page. Of many classes it shows those that do worst.
struct ClassTable {
  enum class Of : std::uint8_t { classes, labels, masks, overlapping_masks };
  static constexpr std::size_t kMostShownWhole = 20, kShownOfMany = 14;

  Of kind;
  const std::vector<std::string>& names;
  const ClassCounts& counts;

  Markup card() const;

 private:
  bool is_of_labels() const { return kind == Of::labels || kind == Of::overlapping_masks; }
  bool is_of_masks() const { return kind >= Of::masks; }
  /// By F1. Those that have no samples come last.
  std::vector<Index> weakest(std::size_t most) const;
  Markup table(const char* id, const std::vector<Index>& shown) const;
};

}  // namespace covey
