#pragma once

#include <map>
#include <memory>

#include "base/arrays.hpp"
#include "base/log.hpp"
#include "data/data_file.hpp"
#include "graph/loss.hpp"
#include "objective/scorecard.hpp"
#include "objective/scores.hpp"

namespace covey {

/// What a model's outputs stand for, as named lists. It is all that is stored of an objective, and
/// goes into models, predictions and exports under these names.
struct Legend {
  std::map<std::string, std::vector<std::string>> texts;
  std::map<std::string, std::vector<Index>> numbers;

  bool operator==(const Legend&) const = default;
};

/// Scores a network's outputs for the samples of one data set, each of which is on one rank.
class Scorer {
 public:
  virtual ~Scorer() = default;

  /// This rank's samples come in the order of the data. The outputs may be overwritten.
  virtual void add(Index row, std::span<double> outputs) = 0;
  /// Of all that the ranks were given. Collective.
  virtual Tally total(const Group& group) const = 0;
  /// The details, once all samples are in. Collective, and only the chief gets them.
  virtual std::unique_ptr<Scorecard> card(const Group& group) const = 0;
};

/// What a model made of some samples.
struct Predictions {
  Array values;                    ///< a row for each sample, from Objective::predict
  std::vector<std::string> files;  ///< each sample's, if they are known
  Field targets;                   ///< for cross-validation, as are the folds that held them out
  std::vector<Index> folds;
};

/// What a network is to predict: how targets are read, the loss, the scores, and what a prediction
/// is. Nothing outside this folder knows which kind it has.
class Objective {
 public:
  virtual ~Objective() = default;

  /// How many values the network must give for a sample.
  virtual Index outputs() const = 0;
  virtual Legend legend() const = 0;
  /// "10 classes"
  virtual std::string summary() const = 0;
  /// Logs its line of the banner.
  virtual void describe(Log& log) const = 0;

  /// The targets of a split, as the loss takes them. Refuses those that do not fit. Collective.
  virtual Field read_targets(const Group& group, const DataFile& file,
                             const std::string& split) const = 0;
  /// Seeded ones, for benchmarks.
  virtual Field random_targets(Index count) const = 0;

  /// Folds get equal shares of the samples of each stratum.
  virtual Index stratum(const Field& targets, Index row) const = 0;
  /// Warns if so many folds cannot all resemble the whole.
  virtual void check_folds(const Field& targets, Index folds, Log& log) const = 0;

  virtual std::unique_ptr<Loss> loss(double label_smoothing) const = 0;
  /// Those that the loss gives for each sample, in their order.
  virtual std::span<const ScoreKind> training_scores() const = 0;
  /// The data and this objective must outlive it.
  virtual std::unique_ptr<Scorer> scorer(const Dataset& data) const = 0;

  /// Turns one sample's outputs into its prediction.
  virtual void predict(std::span<double> outputs) const = 0;
  /// The contents of a file of predictions.
  virtual std::string as_csv(const Predictions& predictions) const = 0;
  virtual std::string as_hdf5(const Predictions& predictions) const = 0;
};

/// One part of a file.
struct Split {
  const DataFile& file;
  std::string name;
};

/// The one that suits the targets of a run: those of `train`, of its file's other splits, and of
/// `validation` if that is in a file of its own. Collective.
std::shared_ptr<const Objective> infer_objective(const Group& group, const Split& train,
                                                 const std::optional<Split>& validation);
/// The one that gave this legend.
std::shared_ptr<const Objective> stored_objective(const Legend& legend);
/// The one that is assumed where there is a network but no data.
std::shared_ptr<const Objective> default_objective(Index outputs);

}  // namespace covey
