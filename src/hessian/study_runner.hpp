#pragma once

#include "base/stopwatch.hpp"
#include "hessian/files.hpp"
#include "hessian/study.hpp"

namespace covey {

/// Takes the studies that were asked for through their products, one after another. It shows
/// progress, saves checkpoints and stops when asked to. Its arguments must outlive it.
class StudyRunner {
 public:
  StudyRunner(const Group& group, HessianProduct& hessian, const HessianSettings& settings,
              const HessianFiles& files, Log& log);

  /// Goes on from the checkpoint if there is one, and adds the answers to `results`. False if it
  /// stopped early, with a checkpoint. Collective.
  bool run(Bundle& results);

  /// The products so far, in this launch and those before.
  Index steps() const { return steps_; }
  /// The mean time of those in this launch, if there were any.
  std::optional<double> seconds_per_product() const;

 private:
  enum class Wish : std::uint8_t { go_on, save, stop };

  void resume(Bundle& results);
  bool finish_study(Bundle& results);
  bool step();
  /// Shows that a product is under way, and returns whether this rank has to stop.
  bool attend(double fraction);
  Wish agreed_wish() const;
  void save(Bundle& results);

  Subject subject_;
  HessianProduct& hessian_;
  const HessianFiles& files_;
  Log& log_;
  std::vector<std::unique_ptr<Study> (*)(const Subject&)> agenda_;

  Index studies_done_ = 0;
  std::unique_ptr<Study> study_;
  Index steps_ = 0;
  std::vector<double> vector_, product_;
  Index timed_steps_ = 0;
  double timed_seconds_ = 0;
  Stopwatch save_clock_, line_clock_;
};

}  // namespace covey
