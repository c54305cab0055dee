#include "inference/trained_model.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "inference/imported_task.hpp"
#include "kernels/transfer.hpp"
#include "objective/census.hpp"
#include "run/run_folder.hpp"
#include "run/settings.hpp"

namespace covey {

Exactness completed(const Group& group, Exactness given, const Provenance& of_run) {
  Exactness stored;
  group.agree([&] { stored = stored_settings(of_run).exactness; });
  if (!given.wanted) given.wanted = stored.wanted;
  if (!given || given.instruction_set) return given;
  given.instruction_set = stored.instruction_set.value_or(common_instruction_set(group));
  return given;
}

Options options_of(Inference& inference) {
  const option::Label batch{"batch-size", "N", "Samples at a time, on all ranks together"};
  return options_of(inference.data) +
         Options{option::whole(batch, inference.batch_size, 1), best_option(inference.best)} +
         options_of(inference.exactness);
}

TrainedModel::TrainedModel(const Device& device, const std::string& run, bool best, Log& log,
                           const Exactness& exactness)
    : TrainedModel(device, {.run = run, .best = best, .exactness = exactness}, Wanted::inputs,
                   log) {}

TrainedModel::TrainedModel(const Device& device, const Inference& use, Wanted wanted, Log& log)
    : device_(device) {
  // Only the chief reads: a run that is still training may replace the file at any moment.
  const Group& group = device.group;
  std::string path;
  Snapshot snapshot;
  group.on_chief([&] {
    path = weights_file(use.run, use.best);
    snapshot = read_trained_model(path);
  });
  description_ = snapshot.description;
  broadcast(group, description_);
  description_ = suited_to(group, description_, use.data, wanted);
  provenance_ = snapshot.provenance;
  broadcast(group, provenance_);
  progress_ = snapshot.progress;
  exactness_ = completed(group, use.exactness, provenance_);
  keep_to(device, exactness_.instruction_set,
          "; to do without the run's own bits, give --exact=false", log);

  group.agree([&] {
    layout_.emplace(graph_ = description_.graph());
    parameters_ = device.backend->allocate(layout_->size(), device.backend->traits().parameters);
  });
  set_weights(snapshot.weights, path);
  log.fact("model", snapshot.origin(path));
  if (use.best && provenance_.validation_name == "test") {
    log.warn("best.h5 was chosen by the test split, so its scores on that split flatter it");
  }
}

Network TrainedModel::network() const {
  const Tensor& all = parameters_.tensor();
  return {graph_, *layout_, all.slice(layout_->trained()), all.slice(layout_->fixed()), {}};
}

NamedArrays TrainedModel::weights() const {
  return layout_->to_arrays(download<float>(*device_.backend, parameters_.tensor()));
}

Snapshot TrainedModel::snapshot() const {
  return {description_, provenance_, progress_, weights()};
}

void TrainedModel::set_weights(const NamedArrays& weights, const std::string& source) {
  std::vector<float> flat;
  device_.group.agree([&] { flat.resize(layout_->size()); });
  device_.group.on_chief([&] { layout_->from_arrays(weights, source, flat); });
  device_.group.broadcast(flat);
  upload<float>(*device_.backend, flat, parameters_.tensor());
}

SampleSet TrainedModel::load(const DataChoice& choice, Wanted wanted, Log& log) const {
  const Group& group = device_.group;
  const DataChoice as_trained = as_in_run(group, provenance_, choice, wanted, log);
  SampleSet data = load_data(group, description_, as_trained, wanted);
  log.fact("data", fmt::format("{} in {} ({})", counted(data.size(), sample_noun(data.shape())),
                               choice.path, data.name));
  for (const Outputs::Trained& output : outputs().trained()) {
    if (output.name.empty() || data.has_targets(output.index))
      log.fact("", output.prefix(": ") +
                       Census(group, output.task(), data.of_output(output.index)).text());
  }
  const auto is_weighted = [](const SampleSet::Targets& one) { return bool(one.weights); };
  if (wanted != Wanted::inputs && !stored_settings(provenance_).reading.sample_weights.empty() &&
      std::ranges::none_of(data.targets, is_weighted))
    log.fact("", "it lacks the --sample-weights of the training, so its loss is not weighted");
  tell_how_it_was_read(data, log);
  return data;
}

Evaluator TrainedModel::evaluator(const SampleSet& data, Index batch_size) const {
  return {device_,
          network(),
          outputs(),
          data,
          {divide_up(batch_size, device_.group.size()), bool(exactness_), batch_size}};
}

std::optional<JointAssessment> evaluate(const Device& device, const Inference& inference,
                                        const std::function<bool()>& interrupted, Log& log) {
  const TrainedModel model(device, inference, Wanted::inputs_and_targets, log);
  const SampleSet data = model.load(inference.data, Wanted::inputs_and_targets, log);
  Evaluator evaluator = model.evaluator(data, inference.batch_size);
  enter_phase(Phase::evaluating, 0);
  return evaluator.score(interrupted);
}

}  // namespace covey
