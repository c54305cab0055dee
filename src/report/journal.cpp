#include "report/journal.hpp"

#include "base/text.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "report/event_log.hpp"
#include "run/run_files.hpp"

namespace covey {
namespace {

constexpr Index kFormatVersion = 2;

std::string task_text(const Problem& problem) {
  const std::string& model = problem.graph.name();
  return fmt::format("{} with {}, on {} of {}, for {}", model.substr(model.rfind('/') + 1),
                     counted(problem.layout.count(), "parameter"),
                     counted(problem.train.size(), sample_noun(problem.train.shape())),
                     problem.description.inputs_text(), problem.outputs().summary());
}

std::string machine_text(const Device& device) {
  return fmt::format("{} of {}; {}", counted(device.group.size(), "rank"),
                     counted(device.threads, "thread"), device.backend->traits().description);
}

}  // namespace

Journal::Journal(const Device& device, const Problem& problem, const TrainSettings& settings,
                 Checkpointer& checkpointer)
    : device_(device),
      problem_(problem),
      settings_(settings),
      checkpointer_(checkpointer),
      waited_(seconds_waited()) {
  seconds(TimeUse::loading) = problem.seconds_to_load;
}

void Journal::started(const Progress& progress) {
  checkpointer_.with_folder(
      [&](RunFolder& folder) { file_ = &open_event_log(folder, run_file::kJournal, progress); });
  noted_step_ = progress.step;
  note(Json::object({{"event", "launch"},
                     {"format_version", kFormatVersion},
                     {"step", progress.step},
                     {"epochs", settings_.epochs},
                     {"steps_per_epoch", stream_of(problem_, settings_).steps_per_epoch()},
                     {"task", task_text(problem_)},
                     {"scored_on", problem_.validation ? problem_.validation->name : ""},
                     {"machine", machine_text(device_)}}));
  spent_on(TimeUse::planning);
}

void Journal::validated(const Progress& /*progress*/, const Evaluation* /*evaluation*/) {
  spent_on(TimeUse::validating);
}

void Journal::saving(const Progress& progress) { note_times(progress.step); }

void Journal::saved() { spent_on(TimeUse::saving); }

void Journal::ended(const Progress& progress, bool /*finished*/) {
  note_times(progress.step);
  note(Json::object(
      {{"event", "end"}, {"step", progress.step}, {"fingerprint", progress.fingerprint.text()}}));
}

void Journal::diverged(const Progress& progress, const std::string& message) {
  note(Json::object({{"event", "divergence"}, {"step", progress.step}, {"message", message}}));
  note_times(progress.step);
}

void Journal::spent_on(TimeUse use) {
  seconds(use) += clock_.lap();
  waited_ = seconds_waited();
}

void Journal::paused() {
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
  note(event);
}

}  // namespace covey
