#pragma once

#include "data/read_options.hpp"
#include "formats/snapshot.hpp"

/// Choosing and loading the data that a trained model is run on.
namespace covey {

struct DataChoice {
  std::string path;
  std::string split;    ///< empty for the first of `preferred` that the file has
  ReadOptions reading;  ///< without a pixel scale, the model's holds
  std::vector<std::string> preferred{"test", "val", "root", "train"};
  std::optional<LossKind> loss;  ///< for a file of another framework's, which names none
  /// Of the run that trained on this file, if that held some of it out.
  std::optional<Provenance> divided_by;

  /// Those to look for, in order.
  std::vector<std::string> splits() const { return split.empty() ? preferred : std::vector{split}; }
  ReadOptions reading_for(const Description& model) const;
};

Options options_of(DataChoice& data);

/// Which fields of the samples are wanted.
enum class Wanted : std::uint8_t { inputs, inputs_and_targets };

/// A split without labels, such as a competition's test set, is passed over where they are needed.
std::string split_of(const DataFile& file, const DataChoice& choice, Wanted wanted);

/// Adds the --images, --labels and --layout among a run's stored settings that the choice lacks,
/// if it is of that run's own images. Otherwise it warns that they are missing. Collective.
DataChoice as_in_run(const Group& group, const Provenance& run, DataChoice choice, Wanted wanted,
                     Log& log);

/// Refuses samples of a shape that the model does not take. Collective.
void require_fit(const Description& model, const DataFile& file, const std::string& split,
                 const std::string& path);

/// Refuses data that does not fit the model. Where the file has no split "val", that is what its
/// run held out. Collective.
Dataset load_data(const Group& group, const Description& model, const DataChoice& choice,
                  Wanted wanted);

}  // namespace covey
