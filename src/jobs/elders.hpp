#pragma once

#include "train/train.hpp"

namespace covey {

/// The runs in a folder of folds or of a sweep, if an earlier release began them. Those that join
/// them must divide the data as they do, or they would be compared on different samples.
class Elders {
 public:
  /// There are none where all is to be overwritten. Collective.
  Elders(const Group& world, const std::string& folder, bool overwrite);

  bool exist() const { return !folders_.empty() || has_old_record_; }
  /// The folder of the one that is most like a run with these settings. Empty if there is none.
  std::string for_run(const TrainSettings& settings) const;

 private:
  std::vector<std::string> folders_, models_, data_;
  bool has_old_record_ = false;  ///< as of a job that only reads a model
};

}  // namespace covey
