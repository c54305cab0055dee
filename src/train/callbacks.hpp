#pragma once

#include "run/conversation.hpp"
#include "train/stepper.hpp"
#include "train/train.hpp"

namespace covey {

/// Shows a script's callbacks the run, and finds what they have made of it. Without a script it
/// does nothing. Its arguments must outlive it.
class Callbacks {
 public:
  struct Reply {
    Json answer;
    std::vector<float> parameters;  ///< empty unless they have set others
  };

  /// Collective.
  Callbacks(const Group& group, const Problem& problem, const Run& run, Index steps_per_epoch,
            Checkpointer& checkpointer)
      : conversation_(group, run.launch.script),
        problem_(problem),
        settings_(run.settings),
        steps_per_epoch_(steps_per_epoch),
        checkpointer_(checkpointer) {}

  bool wants(const std::string& what) const { return conversation_.wants(what); }
  /// Collective.
  Question question(const std::string& moment) const { return {conversation_, moment}; }
  /// After each step.
  void note(const Progress& progress);

  /// Asks with the stepper's weights. It puts the rates that were set, and any wish to end, into
  /// the progress, and hands the callbacks' state to the checkpointer. Nothing means that the job
  /// must stop. Collective.
  std::optional<Reply> ask(Question& question, const Stepper& stepper, Progress& progress,
                           const std::vector<double>& rates);

 private:
  void describe(Question& question, const Progress& progress, const std::vector<double>& rates);
  void add_files(Question& question, const Stepper& stepper) const;
  std::vector<float> parameters_with(const std::string& changes, const Stepper& stepper) const;

  Conversation conversation_;
  const Problem& problem_;
  const TrainSettings& settings_;
  Index steps_per_epoch_;
  Checkpointer& checkpointer_;
  bool wants_losses_ = wants("losses");
  std::vector<Json> losses_;  ///< the epoch's mean after each of its steps in this launch
  bool has_asked_ = false;
};

}  // namespace covey
