#pragma once

#include <memory>

#include "data/data_file.hpp"
#include "objective/task.hpp"

namespace covey {

class Scorer;

/// What is particular to a kind of task: how targets are read, the scores, and what a prediction
/// is. Nothing outside this folder knows which kind it has.
class Objective {
 public:
  explicit Objective(Task task) : task_(std::move(task)) {}
  virtual ~Objective() = default;

  const Task& task() const { return task_; }

  /// The targets of a split, as the loss takes them. Refuses those that do not fit. Collective.
  virtual Field read_targets(const Group& group, const DataFile& file,
                             const std::string& split) const = 0;
  /// Seeded ones for inputs of this shape, for benchmarks.
  virtual Field random_targets(Index count, const Shape& input) const = 0;

  /// A number for each sample. Folds and held-out data get equal shares of each.
  virtual std::vector<Index> strata(const Dataset& data) const {
    return std::vector<Index>(data.size());
  }
  /// Warns if so many folds cannot all resemble the whole.
  virtual void check_folds(const Field& /*targets*/, Index /*folds*/, Log& /*log*/) const {}
  /// The pixels that patches may be centred on, among the targets of one sample.
  virtual std::vector<Index> foreground_of(const Field& /*targets*/) const { return {}; }

  /// The data and this objective must outlive it.
  virtual std::unique_ptr<Scorer> scorer(const Dataset& data) const = 0;

  /// One sample's outputs as probabilities, or in the user's units. Models are averaged in these.
  virtual std::vector<double> estimate(std::span<const double> outputs) const = 0;
  /// Turns that into its prediction, which has `prediction_shape`.
  virtual void decide(std::vector<double>& /*estimate*/) const {}
  /// One number of a prediction, as files have it.
  virtual double meaning_of(float predicted) const { return predicted; }
  virtual Shape prediction_shape(const Shape& input) const { return task_.output_shape(input); }

  /// A prediction that is no map, in a few words.
  virtual std::string answer(std::span<const float> /*prediction*/) const { return ""; }
  /// The header and the cells of a table of predictions, after the index. Empty if they fit none.
  virtual std::string csv_header() const { return ""; }
  virtual std::string csv_cells(std::span<const float> /*prediction*/) const { return ""; }
  /// The same for the targets, in cross-validation.
  virtual std::string csv_target_header() const { return ""; }
  virtual std::string csv_target_cells(const Field& /*targets*/, Index /*row*/) const { return ""; }
  /// What a file calls the predictions.
  virtual std::string stored_name() const = 0;
  /// Adds the targets under their name, in cross-validation.
  virtual void store_targets(const Field& /*targets*/, Bundle& /*file*/) const {}

 private:
  Task task_;
};

std::shared_ptr<const Objective> make_objective(Task task);

/// A split's targets as maps with these sides, or else a refusal that names both shapes.
Field as_maps(const DataFile& file, const std::string& split, const Shape& sides);
/// Likewise with the sides that the task gives their inputs.
Field as_maps(const DataFile& file, const std::string& split, const Task& task);
/// Likewise as a row of `width` numbers.
Field as_rows(const DataFile& file, const std::string& split, Index width);
/// Likewise as a number for each of the task's outputs.
Field as_outputs(const DataFile& file, const std::string& split, const Task& task);

/// Calls `check(row, its numbers)` for each row on some rank, and agrees on a refusal. Collective.
void check_rows(const Group& group, const Field& field,
                const std::function<void(Index, std::span<const double>)>& check);

/// A CSV heading for each name, after `prefix`.
std::string csv_headings(const std::string& prefix, const std::vector<std::string>& names);
/// All the values of a field, in the shape that files have.
Array array_of(const Field& field);

}  // namespace covey
