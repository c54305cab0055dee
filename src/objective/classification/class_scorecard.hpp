#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/json.hpp"

namespace covey {

/// How a model did on some samples, class by class. It is all that a report needs of the data.
struct Scorecard {
  static constexpr Index kFormatVersion = 1;
  static constexpr std::size_t kMostMistakes = 18;

  struct Mistake {
    Index index = 0;  ///< of the sample in its split of the file
    Index label = 0;
    Index prediction = 0;
    double probability = 0;  ///< of the prediction
    double loss = 0;
    std::string png;  ///< in base64
  };

  Index step = 0;    ///< of the weights
  std::string data;  ///< a name for the samples: "test", "held-out", ...
  std::vector<std::string> classes;
  std::map<std::pair<Index, Index>, Index> confusion;  ///< samples by label and prediction
  std::vector<Mistake> mistakes;                       ///< the highest losses first

  Index samples() const;
  double accuracy() const;

  /// Sorts the mistakes, and drops all but the worst.
  void keep_worst_mistakes();
  /// Adds other samples of the same classes.
  void add(const Scorecard& other);

  Json json() const;
  /// Nothing if it is damaged, or of a later format.
  static std::optional<Scorecard> from(const Json& json);
};

}  // namespace covey
