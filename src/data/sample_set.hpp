#pragma once

#include "data/dataset.hpp"

namespace covey {

class Feed;

/// Samples to train or score on, with a field for each input and each output of a model.
struct SampleSet {
  /// What one output is held against. Either field may be absent.
  struct Targets {
    Field values;  ///< as the output's objective reads them
    Field weights;
    Review review, weights_review;  ///< of their arrays
  };

  std::string name;             ///< for the log: "train", "test", ...
  std::vector<Dataset> inputs;  ///< each with all its rows, and without targets
  std::vector<Targets> targets;
  std::vector<Index> subset;    ///< the rows that belong to it; empty if all do
  std::vector<Index> groups;    ///< each row's, where those must not be parted
  std::shared_ptr<Feed> feed;   ///< if a script's code makes the rows
  bool is_vouched_for = false;  ///< by such a script, which sees to it that a run keeps its data

  /// If its rows are parts of other samples, those, and the row of theirs that each is cut from.
  std::shared_ptr<const SampleSet> whole;
  std::function<Index(Index)> whole_row;

  /// Of a model with only that input, and at most one output.
  static SampleSet of(Dataset data);

  Index size() const { return subset.empty() ? inputs.front().inputs.count : std::ssize(subset); }
  Index row(Index sample) const { return subset.empty() ? sample : subset[sample]; }

  /// See `leading_input`. It has what concerns them all: the files, the sources and the notes on
  /// targets.
  std::size_t leading() const;
  const Dataset& lead() const { return inputs[leading()]; }
  const Shape& shape() const { return lead().inputs.shape; }

  Shape shape_of(Index sample) const { return lead().inputs.shape_of(row(sample)); }
  bool has_targets(std::size_t output) const {
    return output < targets.size() && targets[output].values;
  }
  /// The outputs that have them.
  std::vector<std::size_t> labelled() const;

  /// The samples as one input sees them.
  Dataset of_input(std::size_t input) const;
  /// The same for the leading input, with the targets of an output.
  Dataset of_output(std::size_t output) const;
  /// Between them, these have each field once.
  std::vector<Dataset> all_fields() const;
};

/// Parts the samples that are `held` from the rest. Returns the rest first.
std::pair<SampleSet, SampleSet> hold_out(const SampleSet& data,
                                         const std::function<bool(Index)>& held);

/// Logs its notes and doubts, but for those that `told` has too.
void tell_how_it_was_read(const SampleSet& data, Log& log, const SampleSet* told = nullptr);

}  // namespace covey
