#pragma once

#include "base/log.hpp"
#include "cluster/group.hpp"
#include "data/sample_set.hpp"
#include "train/observer.hpp"

namespace covey {

/// Says when training waits for the data that a script feeds. Its arguments must outlive it.
class DataWaits final : public TrainingObserver {
 public:
  DataWaits(const Group& group, const SampleSet& train, Log& log)
      : group_(group), feed_(train.feed.get()), log_(log) {}

  void started(const Progress& progress) override;
  void stepped(const Progress& progress, const Step& step) override;
  void epoch_ended(const Progress& progress, double seconds) override;

 private:
  void tell(double waited, double seconds);

  const Group& group_;
  const Feed* feed_;
  Log& log_;
  double waited_before_ = 0;  ///< when the last verdict was made
  double seconds_ = 0;        ///< of the epochs since then
  bool has_told_ = false;
};

}  // namespace covey
