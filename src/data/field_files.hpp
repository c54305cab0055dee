#pragma once

#include <memory>

#include "data/data_file.hpp"
#include "data/feeding/manifest.hpp"
#include "data/sample_set.hpp"

namespace covey {

/// Data that is opened for all the inputs and outputs of a model: a DataFile for each. Its calls
/// are collective, and its errors are agreed.
class FieldFiles {
 public:
  struct Input {
    std::string name;
    ModelClues clues;
    /// These hold unless the options have their own.
    std::optional<double> pixel_scale;
    std::optional<Resize> resize;
    std::optional<double> fill;
  };

  /// Refuses lists of arrays that do not suit the inputs and the `outputs`, which are names. For a
  /// model with roles, those are its targets.
  FieldFiles(const Group& group, const std::string& path, const ReadOptions& options,
             const std::vector<Input>& inputs, std::vector<std::string> outputs);

  const DataFile& input(std::size_t which) const { return *inputs_[which]; }
  /// That of the leading input, which also has the first targets.
  const DataFile& lead() const { return input(leading_); }
  /// Null for an output whose name in --labels is empty.
  const DataFile* output(std::size_t which) const { return outputs_[which].get(); }
  /// The same, but refuses a split that lacks the targets of one output among several.
  const DataFile& labelled(std::size_t output, const std::string& split) const;
  /// The file whose targets are an output's sample weights. Null if the split has none.
  const DataFile* weights(std::size_t output, const std::string& split) const;
  /// Refuses a split that lacks some of the weights that the options name.
  void require_weights(const std::string& split) const;
  /// Whether some output has them.
  bool has_targets(const std::string& split) const;

  /// Of each input, as the model takes them.
  std::vector<Shape> shapes(const std::string& split) const;
  /// With these values and weights, which were read from its files.
  SampleSet load(const std::string& split, std::vector<SampleSet::Targets> targets = {}) const;

  /// Whether a script feeds the data, of which they may hold only a sample.
  bool is_fed() const { return manifest_.has_value(); }
  /// Whether that sample is to stand in for all of it.
  bool is_only_sample() const { return is_fed() && options_.feeding.takes_only_sample; }

  using Read = std::function<SampleSet(const Group&, const FieldFiles&)>;
  /// All the samples, where `read` gives those of files that are not fed. It is kept for the later
  /// deliveries of a script, and is then called on other threads.
  SampleSet whole(const Read& read) const;

 private:
  using File = std::shared_ptr<const DataFile>;

  void open_weights(const std::string& path, ReadOptions options, const ModelClues& clues);

  /// The arrays, with the layouts that were found for them.
  std::vector<StoredArray> laid_out_arrays() const;

  Group group_;
  ReadOptions options_;
  std::vector<Input> ports_;
  std::optional<Manifest> manifest_;
  std::vector<std::string> output_names_, weight_names_;
  std::vector<File> inputs_, outputs_, weights_;
  std::size_t leading_ = 0;
};

}  // namespace covey
