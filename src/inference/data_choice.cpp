#include "inference/data_choice.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/conversion.hpp"
#include "data/label_file.hpp"
#include "data/scales.hpp"
#include "run/holdout.hpp"

namespace covey {
namespace {

std::string remedy_for(const Shape& shape, const Description& model) {
  const Shape& input = model.input;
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

Dataset load_split(const Group& group, const Description& model, const DataFile& file,
                   const std::string& split, const DataChoice& choice, Wanted wanted) {
  require_fit(model, file, split, choice.path);
  if (wanted == Wanted::inputs) return file.load(split, {});
  return file.load(split, model.objective->read_targets(group, file, split));
}

bool was_trained_on(const Dataset& data, const DataChoice& choice) {
  const Witnesses& witnesses = choice.run.witnesses;
  if (!witnesses.empty() && data.review.checksums) return is_witnessed(data, witnesses);
  return choice.is_runs_file && (data.name == "train" || data.name == "root");
}

/// For a run that held samples out of its training split.
Dataset load_of_divided(const Group& group, const Description& model, const DataFile& file,
                        const DataChoice& choice, Wanted wanted) {
  const Provenance& run = choice.run;
  const std::string divided = stored_settings(run).split;
  const bool asks_for_held = choice.split == "val" && !file.find({"val"});
  const std::string split = asks_for_held ? "" : split_of(file, choice, wanted);
  const bool is_divided = divided.empty() ? split == "train" || split == "root" : split == divided;
  const bool spares_trained =
      is_divided && choice.split.empty() && !choice.takes_trained && wanted != Wanted::inputs;
  if (asks_for_held || spares_trained) {
    if (std::optional<Division> division = divided_as(group, run, file, *model.objective)) {
      if (spares_trained)
        division->second.notes.push_back(fmt::format(
            "--split {} takes all the samples, with those that the run trained on", split));
      return std::move(division->second);
    }
  }
  const std::string gone =
      fmt::format("{} no longer holds the samples that the run held out", choice.path);
  if (asks_for_held) throw AgreedError(Status::usage, gone);
  Dataset data = load_split(group, model, file, split, choice, wanted);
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
         Options{option::choice("split", help, data.split, {"train", "val", "test", "root"}),
                 option::choice("loss",
                                "The loss of an ONNX or Keras file (default: as its data suggests)",
                                data.loss, kLossNames)};
}

ReadOptions DataChoice::reading_for(const Description& model) const {
  ReadOptions options = reading;
  if (!options.pixel_scale) options.pixel_scale = model.pixel_scale;
  if (!options.resize && !options.size.empty()) options.resize = model.resize;
  return options;
}

void require_fit(const Description& model, const DataFile& file, const std::string& split,
                 const std::string& path) {
  const Shape shape = file.shape(split);
  if (model.takes(shape)) return;
  throw AgreedError(Status::usage, fmt::format("the {}s in {} are {}, but the model takes {}{}",
                                               sample_noun(shape), path, shape_text(shape),
                                               shape_text(model.input), remedy_for(shape, model)));
}

std::string split_of(const DataFile& file, const DataChoice& choice, Wanted wanted) {
  for (const std::string& split : choice.splits()) {
    if (wanted != Wanted::inputs && file.find({split}) && file.has_targets(split)) return split;
  }
  return file.require(choice.splits());
}

DataChoice as_in_run(const Group& group, const Provenance& run, DataChoice choice, Wanted wanted,
                     Log& log) {
  TrainSettings settings;
  group.agree([&] { settings = stored_settings(run); });
  const ReadOptions& trained = settings.reading;
  ReadOptions& reading = choice.reading;
  const auto is_read_from = [&](const std::string& path) {
    return group.broadcast_value(is_same_file(choice.path, path) &&
                                 (reading.images.empty() || reading.images == trained.images));
  };
  const bool needs_labels = wanted != Wanted::inputs || choice.split == "val";
  choice.run = run;
  choice.is_runs_file = is_read_from(settings.data);
  reading.as_trained = {trained.images, needs_labels ? name_of_labels(trained.labels) : "",
                        trained.layout};
  if (!choice.is_runs_file && !is_read_from(settings.val)) return choice;

  if (reading.size.empty()) reading.size = trained.size;
  if (!reading.channels) reading.channels = trained.channels;
  if (reading.labels.empty() && needs_labels &&
      (choice.is_runs_file || !labels_file(trained.labels)))
    reading.labels = trained.labels;
  if (reading.layout.empty()) reading.layout = trained.layout;
  if (!reading.labels.empty() && reading.labels == trained.labels)
    log.fact("data", "read as in training, with --labels " + trained.labels);
  return choice;
}

void match_scale(const Group& group, const Description& model, const ReadOptions& given,
                 Dataset& data) {
  const ValueRange trained = model.usual_range();
  const bool has_scale = given.pixel_scale || model.pixel_scale || model.standardize;
  if (model.standardize == Standardize::sample || (!trained && has_scale)) return;
  if (!given.pixel_scale && !given.accepted.has_all()) adapt_scale(data, {trained});
  const auto doubt = trained ? doubt_of_range(data, trained) : doubt_of_scale(data);
  group.agree([&] {
    if (!doubt) return;
    const bool is_certain = trained && !given.pixel_scale;
    data.doubts.push_back(is_certain ? given.accepted.confirmed(Risk::scales, *doubt) : *doubt);
  });
}

Dataset load_data(const Group& group, const Description& model, const DataChoice& choice,
                  Wanted wanted) {
  const DataFile file(group, choice.path, choice.reading_for(model), model.clues());
  const bool is_divided = holds_out(stored_settings(choice.run));
  Dataset data =
      is_divided ? load_of_divided(group, model, file, choice, wanted)
                 : load_split(group, model, file, split_of(file, choice, wanted), choice, wanted);
  match_scale(group, model, choice.reading, data);
  if (wanted != Wanted::inputs && !choice.takes_trained && was_trained_on(data, choice)) {
    data.notes.push_back(fmt::format("the model was trained on some or all of these samples{}",
                                     is_divided && choice.is_runs_file
                                         ? "; --split val takes only those that were held out"
                                         : ""));
  }
  return data;
}

}  // namespace covey
