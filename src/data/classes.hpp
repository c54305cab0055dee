#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace covey {

/// The labels of one split, as its file has them.
struct Labels {
  std::string origin;  ///< the file and split, for messages
  std::vector<Index> values;
  std::vector<std::string> class_names;  ///< of labels 0, 1, ..., if the file names them
};

/// The classes that a model tells apart, in the order of its logits.
struct Classes {
  static constexpr Index kMost = 1'000'000;

  std::vector<Index> labels;       ///< the user's number for each, ascending
  std::vector<std::string> names;  ///< the user's name for each, or else that number

  /// Those that the first split names, or else the distinct labels of all.
  static Classes of(std::span<const Labels> splits);

  Index count() const { return std::ssize(labels); }
  bool are_named() const;

  /// Each label's class: by name if both sides have names, else by number. Refuses a stranger.
  std::vector<std::int32_t> indices_of(const Labels& split) const;

  /// "0=cat, 1=dog", cut short if there are many.
  std::string summary() const;
};

}  // namespace covey
