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
  static constexpr Index kFormatVersion = 3;

  virtual ~Scorecard() = default;

  Index step = 0;              ///< of the weights
  std::string data;            ///< a name for the samples: "test", "held-out", ...
  std::string noun = "image";  ///< and for one of them

  /// Adds other samples. False if they are not of the same objective.
  virtual bool add(const Scorecard& other) = 0;

  /// Takes the file of each row of the data, for the samples that it shows.
  virtual void name_samples(const std::vector<std::string>& /*files*/) {}

  Json json() const;
  /// Its part of a page. `scorer` completes "as scored by".
  virtual Markup sections(const std::string& scorer) const = 0;

 protected:
  /// "24 held-out images, as scored by" the scorer.
  std::string scored(Index samples, const std::string& scorer) const;
  /// Its own part of the JSON, with the name of its kind as "kind".
  virtual Json details() const = 0;
};

/// Null if it is damaged, or of a later format.
std::unique_ptr<Scorecard> stored_scorecard(const Json& json);

/// What a page has in the place of a card. The excuse is the end of a sentence.
Markup missing_scorecard(const std::string& excuse);

// For the kinds of card.

/// -1 unless it is a count.
Index count_in(const Json& json);
std::vector<double> numbers_in(const Json& array);
std::vector<std::string> texts_in(const Json& array);

template <class Items>
Json json_of_all(const Items& items) {
  return Json::array({items.begin(), items.end()});
}

}  // namespace covey
