#include "inference/data_choice.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/conversion.hpp"
#include "data/label_file.hpp"
#include "data/name_lists.hpp"
#include "data/scales.hpp"
#include "run/holdout.hpp"

namespace covey {
namespace {

std::string remedy_for(const Shape& shape, const InputDescription& model) {
  const Shape& input = model.shape;
  if (shape.rank() != input.rank() || !converts_channels(shape.channels(), input.channels()))
    return "";
  std::string flags;
  if (!model.patch && shape.spatial() != input.spatial())
    flags = fmt::format(" --size {}", fmt::join(input.spatial(), "x"));
  if (shape.channels() != input.channels())
    flags += fmt::format(" --channels {}", input.channels());
  return fmt::format(";{} would convert them", flags);
}

/// Of a stored --labels, whose file has an absolute path and may be gone.
std::string name_of_labels(const std::string& labels) {
  if (labels_file(labels) || !labels.starts_with('/')) return name_in_labels_file(labels);
  const std::size_t colon = labels.rfind(':');
  return colon == std::string::npos ? "" : labels.substr(colon + 1);
}

std::string names_of_labels(const std::string& list) {
  std::vector<std::string> names = target_names_in(list);
  std::ranges::transform(names, names.begin(), name_of_labels);
  return fmt::format("{}", fmt::join(names, ","));
}

SampleSet load_split(const Group& group, const Description& model, const FieldFiles& files,
                     const std::string& split, const DataChoice& choice, Wanted wanted) {
  require_fit(model, files.shapes(split), choice.path);
  if (wanted == Wanted::inputs)
    return files.whole(
        [split](const Group& /*group*/, const FieldFiles& some) { return some.load(split); });
  if (!choice.inherits_weights) files.require_weights(split);
  return model.outputs.load(group, files, split);
}

bool was_trained_on(const SampleSet& data, const DataChoice& choice) {
  const Witnesses& witnesses = choice.run.witnesses;
  if (!witnesses.empty() && data.lead().review.checksums) return is_witnessed(data, witnesses);
  return choice.is_runs_file && (data.name == "train" || data.name == "root");
}

/// For a run that held samples out of its training split.
SampleSet load_of_divided(const Group& group, const Description& model, const FieldFiles& files,
                          const DataChoice& choice, Wanted wanted) {
  const Provenance& run = choice.run;
  const std::string divided = stored_settings(run).split;
  const bool asks_for_held = choice.split == "val" && !files.lead().find({"val"});
  const std::string split = asks_for_held ? "" : split_of(files, choice, wanted);
  const bool is_divided = divided.empty() ? split == "train" || split == "root" : split == divided;
  const bool spares_trained =
      is_divided && choice.split.empty() && !choice.takes_trained && wanted != Wanted::inputs;
  if (asks_for_held || spares_trained) {
    if (std::optional<Division> division = divided_as(group, run, files, model.outputs)) {
      if (spares_trained)
        division->second.inputs.front().notes.push_back(fmt::format(
            "--split {} takes all the samples, with those that the run trained on", split));
      return std::move(division->second);
    }
  }
  const std::string gone =
      fmt::format("{} no longer holds the samples that the run held out", choice.path);
  if (asks_for_held) throw AgreedError(Status::usage, gone);
  SampleSet data = load_split(group, model, files, split, choice, wanted);
  if (spares_trained && was_trained_on(data, choice)) {
    throw AgreedError(Status::usage,
                      fmt::format("{} as they were, but it has some that it trained on; --split {} "
                                  "scores them all",
                                  gone, split));
  }
  return data;
}

}  // namespace

Options options_of(DataChoice& data) {
  const std::string help =
      fmt::format("Which split of it (default: the first of {})", fmt::join(data.preferred, ", "));
  return options_of(data.path, data.reading) +
         Options{
             option::choice("split", help, data.split, {"train", "val", "test", "root"}),
             loss_option(data.task,
                         "The losses of an ONNX or Keras file (default: as its data suggests)")};
}

FieldFiles DataChoice::open(const Group& group, const Description& model) const {
  return {group, path, reading, model.inputs_to_read(), model.outputs.labelled_names()};
}

ReadOptions DataChoice::reading_for(const InputDescription& input) const {
  ReadOptions options = reading;
  if (!options.pixel_scale) options.pixel_scale = input.pixel_scale;
  if (!options.resize && !options.size.empty()) options.resize = input.resize;
  if (!options.fill) options.fill = input.fill;
  return options;
}

void require_fit(const Description& model, const std::vector<Shape>& shapes,
                 const std::string& path) {
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const InputDescription& input = model.inputs[i];
    if (model.takes(shapes, i)) continue;
    throw AgreedError(
        Status::usage,
        fmt::format("the {}s{} in {} are {}, but the model takes {}{}", sample_noun(shapes[i]),
                    shapes.size() > 1 ? " of " + input.name : "", path, shape_text(shapes[i]),
                    shape_text(input.shape),
                    model.is_side_table(i) ? "" : remedy_for(shapes[i], input)));
  }
}

std::string split_of(const FieldFiles& files, const DataChoice& choice, Wanted wanted) {
  for (const std::string& split : choice.splits()) {
    if (wanted != Wanted::inputs && files.lead().find({split}) && files.has_targets(split))
      return split;
  }
  return files.lead().require(choice.splits());
}

DataChoice as_in_run(const Group& group, const Provenance& run, DataChoice choice, Wanted wanted,
                     Log& log) {
  TrainSettings settings;
  group.agree([&] { settings = stored_settings(run); });
  const ReadOptions& trained = settings.reading;
  ReadOptions& reading = choice.reading;
  const auto is_read_from = [&](const std::string& path) {
    return group.broadcast_value(
        (is_same_file(choice.path, path) || absolute_path(choice.path) == path) &&
        (reading.images.empty() || reading.images == trained.images));
  };
  const bool needs_labels = wanted != Wanted::inputs || choice.split == "val";
  choice.run = run;
  choice.is_runs_file = is_read_from(settings.data);
  reading.as_trained = {trained.images, needs_labels ? names_of_labels(trained.labels) : "",
                        trained.layout, run.edition < Edition::third};
  choice.inherits_weights = choice.inherits_weights || reading.sample_weights.empty();
  if (choice.inherits_weights && needs_labels)
    reading.sample_weights =
        choice.is_runs_file ? trained.sample_weights : without_files(trained.sample_weights);
  if (!reading.masks_on) reading.masks_on = trained.masks_on;
  if (!choice.is_runs_file && !is_read_from(settings.val)) return choice;
  if (reading.masks.empty()) {
    reading.masks = trained.masks;
    reading.has_spare_masks = !settings.val.empty();
  }
  if (!reading.threshold) reading.threshold = trained.threshold;
  if (reading.label_separator.empty()) reading.label_separator = trained.label_separator;
  if (reading.splits.empty()) reading.splits = trained.splits;
  reading.accepted.add(Risk::labels);  // the run has got past any doubt of them

  if (reading.size.empty()) reading.size = trained.size;
  if (!reading.channels) reading.channels = trained.channels;
  if (reading.labels.empty() && needs_labels &&
      (choice.is_runs_file || target_files_in(trained.labels).empty()))
    reading.labels = trained.labels;
  if (reading.layout.empty()) reading.layout = trained.layout;
  if (!reading.labels.empty() && reading.labels == trained.labels)
    log.fact("data", "read as in training, with --labels " + trained.labels);
  return choice;
}

void match_scale(const Group& group, const InputDescription& input, const ReadOptions& given,
                 Dataset& data) {
  const ValueRange trained = input.usual_range();
  const bool has_scale = given.pixel_scale || input.pixel_scale || input.standardize;
  if (input.standardize == Standardize::sample || (!trained && has_scale)) return;
  if (!given.pixel_scale && !given.accepted.has_all()) adapt_scale(data, {trained});
  const auto doubt = trained ? doubt_of_range(data, trained) : doubt_of_scale(data);
  group.agree([&] {
    if (!doubt) return;
    const bool is_certain = trained && !given.pixel_scale;
    data.doubts.push_back(is_certain ? given.accepted.confirmed(Risk::scales, *doubt) : *doubt);
  });
}

SampleSet load_data(const Group& group, const Description& model, const DataChoice& choice,
                    Wanted wanted) {
  const FieldFiles files = choice.open(group, model);
  const bool is_divided = holds_out(stored_settings(choice.run));
  SampleSet data =
      is_divided ? load_of_divided(group, model, files, choice, wanted)
                 : load_split(group, model, files, split_of(files, choice, wanted), choice, wanted);
  for (std::size_t i = 0; i < data.inputs.size(); ++i) {
    ReadOptions given = choice.reading;
    given.pixel_scale = given.scale_of(i);
    if (!model.is_side_table(i)) match_scale(group, model.inputs[i], given, data.inputs[i]);
  }
  if (wanted != Wanted::inputs && !choice.takes_trained && was_trained_on(data, choice)) {
    data.inputs.front().notes.push_back(fmt::format(
        "the model was trained on some or all of these samples{}",
        is_divided && choice.is_runs_file ? "; --split val takes only those that were held out"
                                          : ""));
  }
  return data;
}

}  // namespace covey
