#include "inference/trained_model.hpp"

#include "base/text.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "kernels/transfer.hpp"
#include "run/run_folder.hpp"

namespace covey {

Options options_of(Inference& inference) {
  const option::Label batch{"batch-size", "N", "Samples at a time, on all ranks together"};
  return options_of(inference.data) + Options{option::whole(batch, inference.batch_size, 1)};
}

TrainedModel::TrainedModel(const Device& device, const std::string& run, Log& log)
    : device_(device) {
  // Only the chief reads: a run that is still training may replace the file at any moment.
  const Group& group = device.group;
  std::string path;
  Snapshot snapshot;
  group.on_chief([&] {
    path = weights_file(run);
    snapshot = read_snapshot(path, Check::arrays);
  });
  description_ = snapshot.description;
  broadcast(group, description_);
  settings_ = snapshot.provenance.settings;
  group.broadcast(settings_);

  std::vector<float> flat;
  group.agree([&] {
    graph_ = description_.graph();
    flat.resize(layout_.emplace(graph_).size());
    parameters_ = device.backend->allocate(layout_->size(), device.backend->traits().parameters);
  });
  group.on_chief([&] { layout_->from_arrays(snapshot.weights, path, flat); });
  group.broadcast(flat);
  upload<float>(*device.backend, flat, parameters_.tensor());
  log.fact("model", fmt::format("{}, at step {}", path, snapshot.progress.step));
}

Network TrainedModel::network() const {
  const Tensor& all = parameters_.tensor();
  return {graph_, *layout_, all.slice(layout_->trained()), all.slice(layout_->fixed()), {}};
}

Dataset TrainedModel::load(const DataChoice& choice, Wanted wanted, Log& log) const {
  const Group& group = device_.group;
  Dataset data =
      load_data(group, description_, as_in_run(group, settings_, choice, wanted, log), wanted);
  log.fact("data",
           fmt::format("{} in {} ({})", counted(data.size(), "image"), choice.path, data.name));
  warn_of_doubts(data, log);
  return data;
}

Evaluator TrainedModel::evaluator(const Dataset& data, Index batch_size) const {
  return {device_, network(), objective(), data, divide_up(batch_size, device_.group.size())};
}

std::optional<Tally> evaluate(const Device& device, const Inference& inference,
                              const std::function<bool()>& interrupted, Log& log) {
  const TrainedModel model(device, inference.run, log);
  const Dataset data = model.load(inference.data, Wanted::inputs_and_targets, log);
  Evaluator evaluator = model.evaluator(data, inference.batch_size);
  enter_phase(Phase::evaluating, 0);
  const std::optional<Evaluation> result = evaluator.score(interrupted);
  return result ? std::optional(result->tally) : std::nullopt;
}

}  // namespace covey
