#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "objective/class_counts.hpp"
#include "objective/roc.hpp"
#include "objective/scorecard.hpp"

namespace covey {

/// How a model did on some samples, class by class.
struct ClassScorecard final : Scorecard {
  static constexpr const char* kKind = "classes";
  static constexpr std::size_t kMostMistakes = 18;

  struct Mistake {
    Index index = 0;  ///< of the sample in its split of the file
    Index label = 0;
    Index prediction = 0;
    double probability = 0;  ///< of the prediction
    double loss = 0;
    std::string png;   ///< in base64
    std::string file;  ///< if it is known
  };

  std::vector<std::string> classes;
  std::map<std::pair<Index, Index>, Index> confusion;  ///< samples by label and prediction
  std::vector<Mistake> mistakes;                       ///< the highest losses first
  RocCurves roc;

  ClassCounts counts() const;

  /// Sorts the mistakes, and drops all but the worst.
  void keep_worst_mistakes();

  bool add(const Scorecard& other) override;
  void name_samples(const std::vector<std::string>& files) override;
  Json details() const override;
  /// The confusion matrix, the scores of each class, ROC curves and the worst mistakes. Of many
  /// classes it shows those that do worst.
  Markup sections(const std::string& scorer) const override;

  static std::unique_ptr<ClassScorecard> from(const Json& json);
};

}  // namespace covey
