#include "inference/trained_model.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/data_file.hpp"
#include "data/layout.hpp"
#include "kernels/transfer.hpp"
#include "run/run_folder.hpp"
#include "train/problem.hpp"

namespace covey {
namespace {

/// A split without labels, such as a competition's test set, is passed over where they are needed.
std::string split_of(const DataFile& file, const DataChoice& choice, bool with_labels) {
  for (const std::string& split : choice.splits()) {
    if (with_labels && file.find({split}) && file.labels(split)) return split;
  }
  return file.require(choice.splits());
}

}  // namespace

Options options_of(DataChoice& data) {
  const std::string help =
      fmt::format("Which part of it (default: the first of {})", fmt::join(data.preferred, ", "));
  return options_of(data.path, data.reading) +
         Options{option::choice("split", help, data.split, {"train", "val", "test", "root"})};
}

ReadOptions DataChoice::reading_for(const Description& model) const {
  ReadOptions options = reading;
  if (!options.pixel_scale) options.pixel_scale = model.pixel_scale;
  return options;
}

Options options_of(Inference& inference) {
  const option::Label batch{"batch-size", "N", "Samples at a time, on all ranks together"};
  return options_of(inference.data) + Options{option::whole(batch, inference.batch_size, 1)};
}

DataChoice as_in_run(const Group& group, const std::string& settings, DataChoice choice,
                     bool with_labels, Log& log) {
  Toml run;
  group.agree([&] { run = Toml::parse(settings, "the model's settings"); });
  const auto stored = [&](const std::string& name) {
    const Toml* value = run.find(name);
    return value != nullptr ? value->spelling : std::string();
  };
  auto& [images, labels, layout, scale] = choice.reading;
  const bool is_own = group.broadcast_value(
      (is_same_file(choice.path, stored("data")) || is_same_file(choice.path, stored("val"))) &&
      (images.empty() || images == stored("images")));
  std::string flags;
  for (const auto& [name, given] :
       {std::pair{"images", &images}, {"labels", &labels}, {"layout", &layout}}) {
    if (!given->empty() || stored(name).empty() || (given == &labels && !with_labels)) continue;
    flags += fmt::format(" --{} {}", name, stored(name));
    if (is_own) *given = stored(name);
  }
  if (flags.empty()) return choice;
  if (is_own) {
    group.agree([&] { choice.reading.layout = checked_layout(choice.reading.layout); });
    log.fact("data", "read as in training, with" + flags);
  } else {
    log.warn(
        fmt::format("the model was trained with{}, but {} is read without", flags, choice.path));
  }
  return choice;
}

Dataset load_data(const Group& group, const Description& model, const DataChoice& choice,
                  bool with_labels) {
  const DataFile file(group, choice.path, choice.reading_for(model), model.input);
  const std::string split = split_of(file, choice, with_labels);
  if (const ImageShape shape = file.shape(split); shape != model.input) {
    throw AgreedError(Status::usage,
                      fmt::format("the images in {} are {}, but the model takes {}", choice.path,
                                  shape_text(shape), shape_text(model.input)));
  }
  return file.load(split, with_labels ? &model.classes : nullptr);
}

void broadcast(const Group& group, Description& description) {
  group.broadcast(description.model.name);
  group.broadcast(description.model.text);
  group.broadcast(description.classes.labels);
  group.broadcast(description.classes.names);
  description.input = group.broadcast_value(description.input);
  description.pixel_scale = group.broadcast_value(description.pixel_scale);
}

Json score_json(const Tally& score) {
  return Json::object({{"loss", score.mean_loss()},
                       {"accuracy", score.accuracy()},
                       {"samples", static_cast<Index>(score.samples)}});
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
    model_ = build_model(description_.model, {description_.input, description_.classes.count()});
    flat.resize(layout_.emplace(model_).size());
    parameters_ = device.backend->allocate(layout_->size(), device.backend->traits().parameters);
  });
  group.on_chief([&] { layout_->from_arrays(snapshot.weights, path, flat); });
  group.broadcast(flat);
  upload<float>(*device.backend, flat, parameters_.tensor());
  log.fact("model", fmt::format("{}, at step {}", path, snapshot.progress.step));
}

Network TrainedModel::network() const {
  const Tensor& all = parameters_.tensor();
  return {model_, *layout_, all.slice(layout_->trained()), all.slice(layout_->fixed()), {}};
}

Dataset TrainedModel::load(const DataChoice& choice, bool with_labels, Log& log) const {
  const Group& group = device_.group;
  Dataset data = load_data(group, description_,
                           as_in_run(group, settings_, choice, with_labels, log), with_labels);
  log.fact("data",
           fmt::format("{} in {} ({})", counted(data.size(), "image"), choice.path, data.name));
  warn_of_doubts(data, log);
  return data;
}

Evaluator TrainedModel::evaluator(const Dataset& data, Index batch_size) const {
  return {device_, network(), data, divide_up(batch_size, device_.group.size())};
}

LoadedInference::LoadedInference(const Device& device, const Inference& inference, bool with_labels,
                                 Log& log)
    : model(device, inference.run, log),
      data(model.load(inference.data, with_labels, log)),
      evaluator(model.evaluator(data, inference.batch_size)) {
  enter_phase(Phase::evaluating, 0);
}

}  // namespace covey
