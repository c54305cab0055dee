#pragma once

#include <memory>
#include <string>

#include "base/json.hpp"
#include "page/markup.hpp"

namespace covey {

/// How a model did on some samples, in the detail that a person would look at. It is all that a
/// report needs of the data.
class Scorecard {
 public:
  virtual ~Scorecard() = default;

  Index step = 0;    ///< of the weights
  std::string data;  ///< a name for the samples: "test", "held-out", ...

  /// Adds other samples. False if they are not of the same objective.
  virtual bool add(const Scorecard& other) = 0;

  virtual Json json() const = 0;
  /// Its part of a page. `scorer` completes "as scored by".
  virtual Markup sections(const std::string& scorer) const = 0;
};

/// Null if it is damaged, or of a later format.
std::unique_ptr<Scorecard> stored_scorecard(const Json& json);

/// What a page has in the place of a card. The excuse is the end of a sentence.
Markup missing_scorecard(const std::string& excuse);

}  // namespace covey
