#include "report/journal.hpp"

#include "base/text.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

constexpr Index kFormatVersion = 1;

std::string task_text(const Problem& problem) {
  const std::string& model = problem.model.file.name;
  return fmt::format("{} with {}, on {} of {} in {}", model.substr(model.rfind('/') + 1),
                     counted(problem.layout.count(), "parameter"),
                     counted(problem.train.size(), "image"), shape_text(problem.model.input()),
                     counted(problem.classes.count(), "class"));
}

std::string machine_text(const Device& device) {
  return fmt::format("{} of {}; {}", counted(device.group.size(), "rank"),
                     counted(device.threads, "thread"), device.backend->traits().description);
}

}  // namespace

Journal::Journal(const Device& device, const Problem& problem, Checkpointer& checkpointer)
    : device_(device), problem_(problem), checkpointer_(checkpointer), waited_(seconds_waited()) {
  seconds(TimeUse::loading) = problem.seconds_to_load;
}

void Journal::launched(Index step, Index epochs, Index steps_per_epoch) {
  noted_step_ = step;
  checkpointer_.note(Json::object({{"event", "launch"},
                                   {"format_version", kFormatVersion},
                                   {"step", step},
                                   {"epochs", epochs},
                                   {"steps_per_epoch", steps_per_epoch},
                                   {"task", task_text(problem_)},
                                   {"machine", machine_text(device_)}}));
}

void Journal::diverged(Index step, const std::string& message) {
  checkpointer_.note(Json::object({{"event", "divergence"}, {"step", step}, {"message", message}}));
}

void Journal::spent_on(TimeUse use) {
  seconds(use) += clock_.lap();
  waited_ = seconds_waited();
}

void Journal::spent_on_steps() {
  const bool on_host = device_.backend->traits().on_host;
  const bool can_wait = !on_host || device_.group.size() > 1;
  const double waited = can_wait ? seconds_waited() - waited_ : 0;
  const TimeUse work = on_host ? TimeUse::computing : TimeUse::feeding;
  spent_on(work);
  seconds(work) -= waited;
  seconds(on_host ? TimeUse::exchanging : TimeUse::waiting) += waited;
}

void Journal::note_times(Index step) {
  Json event = Json::object(
      {{"event", "time"}, {"step", step}, {"steps", step - std::exchange(noted_step_, step)}});
  for (std::size_t i = 0; i < seconds_.size(); ++i) {
    if (seconds_[i] > 0) event = event.with(Json::object({{kTimeUseNames[i], seconds_[i]}}));
  }
  seconds_ = {};
  checkpointer_.note(event);
}

}  // namespace covey
