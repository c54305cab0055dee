#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <limits>
#include "base/index.hpp"
#include "data/risks.hpp"

namespace covey {

/// The labels of one split, as its file has them.
struct Labels {
  static constexpr Index kMissing = std::numeric_limits<Index>::min();  ///< among the values

  std::string origin;  ///< the file and split, for messages
  std::vector<Index> values;
  std::vector<std::string> class_names;  ///< of labels `first`, `first` + 1, ..., if it has any
  std::optional<Index> first = 0;        ///< unknown if they could count from 0 or from 1
  bool are_text = false;  ///< whether the file has only the names, and the numbers are Covey's
  std::optional<Index> ignored;  ///< a value that is no class

  /// Numbers each text by its place in `names`. Refuses one that has none.
  static Labels of_texts(std::string origin, const std::vector<std::string>& texts,
                         std::vector<std::string> names);

  /// Where class_names has a sample's label. Refuses one that it does not cover.
  Index place_of(Index sample, Index likely_first = 0) const;
  bool is_ignored(Index sample) const;
  /// The numbers that text labels spell, one for each of the names, if all of those are numerals.
  std::optional<std::vector<Index>> spelled_numbers() const;
};

/// The distinct ones, sorted: whole numbers by their value, and then the rest by their bytes.
std::vector<std::string> class_names_among(std::vector<std::string> texts);

/// Refuses names that differ only in letter case, unless that is accepted. `noun` is what they
/// name.
void require_unlike_in_case(const std::vector<std::string>& names, std::string_view noun,
                            const std::string& origin, const Accepted& accepted);

/// The classes that a model tells apart, in the order of its logits.
struct Classes {
  static constexpr Index kMost = 1'000'000;

  std::vector<Index> labels;       ///< the user's number for each, ascending
  std::vector<std::string> names;  ///< the user's name for each, or else that number

  /// Those that the first split names, or else the distinct labels of all.
  static Classes of(std::span<const Labels> splits);

  Index count() const { return std::ssize(labels); }
  bool are_named() const;

  /// Each label's class: by name if both sides have names, else by number, and -1 for
  /// the ignored one. Refuses a stranger.
  std::vector<std::int32_t> indices_of(const Labels& split) const;

  /// "0=cat, 1=dog", cut short if there are many.
  std::string summary() const;
};

}  // namespace covey
