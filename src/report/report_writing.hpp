#pragma once

#include <functional>

#include "inference/trained_model.hpp"
#include "train/train.hpp"

/// Writing report.html for one run. These calls are collective.
namespace covey {

/// Writes the report of the run folder `request.run` to `out`. Its classes are scored on
/// `request.data`, or without a path there on the run's validation data.
void write_report(const Device& device, const Inference& request, const std::string& out, Log& log);

/// Gives a finished run of `problem` a report if it has none: its job may have been killed just
/// after saving the model. A failure is only a warning.
void supply_missing_report(const Device& device, const Problem& problem, const std::string& folder,
                           Index batch_size, Log& log);

/// Writes the report at the end of a launch, with the last validation's scorecard. Its arguments
/// must outlive it.
class ClosingReport final : public TrainingObserver {
 public:
  ClosingReport(const Group& group, const Problem& problem, const std::string& folder,
                Checkpointer& checkpointer, Log& log)
      : group_(group), problem_(problem), folder_(folder), checkpointer_(checkpointer), log_(log) {}

  void validated(const Progress& progress, const Evaluation* evaluation) override;
  void ended(const Progress& progress, bool /*finished*/) override { write(progress); }
  void diverged(const Progress& progress, const std::string& /*message*/) override {
    write(progress);
  }

 private:
  void write(const Progress& progress);

  const Group& group_;
  const Problem& problem_;
  const std::string& folder_;
  Checkpointer& checkpointer_;
  Log& log_;
  std::shared_ptr<const JointScorer> scorer_;
  Index scored_step_ = 0;
};

/// Runs `write`, and says where the report of `folder` is. The work that it reports on is done and
/// safe, so a failure is only a warning.
void try_report(const Group& group, const std::string& folder, Log& log,
                const std::function<void()>& write);

}  // namespace covey
