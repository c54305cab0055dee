#pragma once

#include <array>
#include <vector>

#include "base/json.hpp"
#include "page/colour_scale.hpp"
#include "page/markup.hpp"

namespace covey {

/// A few samples from all over a data set, each shown with its target and its prediction.
class Gallery {
 public:
  static constexpr Index kSide = 192;  ///< of a picture

  struct Example {
    Index index = 0;  ///< of the sample in its split of the file
    std::string note;
    /// The input, the target, the prediction and perhaps the error, in base64.
    std::vector<std::string> pngs;
    bool has_gaps = false;            ///< where the target is missing
    std::vector<ColourScale> scales;  ///< none, or that of the values and that of the error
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
