#include "report/metrics.hpp"

#include "report/event_log.hpp"
#include "report/tensorboard.hpp"
#include "report/tensorboard_file.hpp"
#include "run/run_files.hpp"

namespace covey {

void Metrics::started(const Progress& progress) {
  checkpointer_.with_folder([&](RunFolder& folder) {
    events_ = &open_event_log(folder, run_file::kMetrics, progress);
    tensorboard_ = &open_tensorboard_file(folder, progress);
  });
}

void Metrics::stepped(const Progress& progress, const Step& step) {
  if (progress.step % log_every_ != 0) return;
  record(Json::object({{"event", "step"},
                       {"step", progress.step},
                       {"epoch", progress.epoch + 1},
                       {"loss", step.tally.loss()},
                       {"lr", step.rate}}));
}

void Metrics::epoch_ended(const Progress& progress, double seconds) {
  Json event =
      Json::object({{"event", "epoch"}, {"epoch", progress.epoch}, {"step", progress.step}})
          .with(progress.scores_json())
          .with(Json::object({{"images_per_second", progress.train.samples() / seconds}}));
  if (progress.guide_score)
    event = event.with(Json::object({{"guide_score", progress.guide_score}}));
  if (progress.is_ended) event = event.with(Json::object({{"ended", Json::boolean(true)}}));
  record(event);
}

void Metrics::restored(const Progress& progress) {
  const Json event = Json::object({{"event", "restored"}, {"step", progress.step}});
  checkpointer_.append(events_, event.with(progress.validation.counted_json("val_")).text() + '\n');
}

void Metrics::record(const Json& event) {
  checkpointer_.append(events_, event.text() + '\n');
  checkpointer_.append(tensorboard_, tensorboard::record(event));
}

}  // namespace covey
