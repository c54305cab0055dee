#pragma once

#include <array>
#include <vector>

#include "base/json.hpp"
#include "page/markup.hpp"

namespace covey {

/// A few samples from all over a data set, each shown with its target and its prediction.
class Gallery {
 public:
  static constexpr Index kSide = 192;  ///< of a picture

  struct Example {
    Index index = 0;  ///< of the sample in its split of the file
    std::string note;
    std::array<std::string, 3> pngs;  ///< the input, the target and the prediction, in base64
  };

  /// Whether this one of so many samples is to be shown.
  static bool wants(Index sample, Index count);

  void add(Example example) { examples_.push_back(std::move(example)); }
  void add(const Gallery& more);

  /// Nothing if it has no examples.
  Markup section(const std::string& explanation) const;

  Json json() const;
  static Gallery from(const Json& json);

 private:
  std::vector<Example> examples_;
};

}  // namespace covey
