#pragma once

#include <optional>

#include "hdf5/bundle.hpp"
#include "hessian/settings.hpp"

namespace covey {

/// The files of one Hessian job: the results, their plot, and a checkpoint while it is unfinished.
/// The chief reads and writes them, and all ranks learn the outcome. The calls are collective.
class HessianFiles {
 public:
  HessianFiles(const Group& group, const HessianSettings& settings);

  const std::string& results_path() const { return results_; }
  std::string plot_path() const { return stem_ + ".svg"; }
  std::string checkpoint_path() const { return stem_ + ".checkpoint.h5"; }

  /// Says which job this is, by all that shapes its results, one fact to a line, and by the digest
  /// of its data. It is not collective.
  void identify(const std::string& job, const std::string& digest);
  /// Refuses files that it must not replace, among them the results of another job.
  void claim(const HessianSettings& settings, const SampleSet& data) const;

  /// What this very job has left before. Other ranks than the chief get no float32 arrays.
  std::optional<Bundle> earlier_results() const;
  /// Likewise. Refuses the checkpoint of another job, and passes over a damaged one.
  std::optional<Bundle> checkpoint(Log& log) const;

  void save_checkpoint(Bundle& state) const;
  /// Also removes the checkpoint.
  void save_results(Bundle& results) const;

 private:
  bool is_this_job(const std::string& saved) const;
  void write(const std::string& path, Bundle& bundle) const;
  std::optional<Bundle> share(std::optional<Bundle> bundle) const;

  const Group& group_;
  bool overwrite_ = false;
  std::string results_, stem_, job_;
};

}  // namespace covey
