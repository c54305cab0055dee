#include "inference/data_choice.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/conversion.hpp"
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

Dataset load_held_out(const Group& group, const Description& model, const DataFile& file,
                      const DataChoice& choice) {
  const TrainSettings settings = stored_settings(choice.divided_by->settings);
  require_fit(model, file, training_split(file, settings), choice.path);
  const Dataset all = load_training_split(group, file, *model.objective, settings);
  Dataset held;
  group.agree([&] { held = split_off(all, *model.objective, settings).second; });
  group.on_chief([&] {
    if (fingerprint(held) == choice.divided_by->validation_data) return;
    refuse("{} no longer holds the samples that the run held out", choice.path);
  });
  return held;
}

}  // namespace

Options options_of(DataChoice& data) {
  const std::string help =
      fmt::format("Which part of it (default: the first of {})", fmt::join(data.preferred, ", "));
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
  group.agree([&] { settings = stored_settings(run.settings); });
  const auto is_read_from = [&](const std::string& path) {
    const std::string& images = choice.reading.images;
    return group.broadcast_value(is_same_file(choice.path, path) &&
                                 (images.empty() || images == settings.reading.images));
  };
  const bool is_trained_on = is_read_from(settings.data);
  const bool is_own = is_trained_on || is_read_from(settings.val);
  if (is_trained_on && holds_out(settings)) choice.divided_by = run;
  if (is_own && choice.reading.size.empty()) choice.reading.size = settings.reading.size;
  if (is_own && !choice.reading.channels) choice.reading.channels = settings.reading.channels;
  std::string flags;
  for (const auto& [name, member] : {std::pair{"images", &ReadOptions::images},
                                     {"labels", &ReadOptions::labels},
                                     {"layout", &ReadOptions::layout}}) {
    const std::string& stored = settings.reading.*member;
    const bool is_needless =
        member == &ReadOptions::labels && wanted == Wanted::inputs && choice.split != "val";
    if (!(choice.reading.*member).empty() || stored.empty() || is_needless) continue;
    flags += fmt::format(" --{} {}", name, stored);
    if (is_own) choice.reading.*member = stored;
  }
  if (flags.empty()) return choice;
  if (is_own) {
    log.fact("data", "read as in training, with" + flags);
  } else {
    log.warn(
        fmt::format("the model was trained with{}, but {} is read without", flags, choice.path));
  }
  return choice;
}

Dataset load_data(const Group& group, const Description& model, const DataChoice& choice,
                  Wanted wanted) {
  const DataFile file(group, choice.path, choice.reading_for(model), model.clues());
  if (choice.divided_by && choice.split == "val" && !file.find({"val"}))
    return load_held_out(group, model, file, choice);
  const std::string split = split_of(file, choice, wanted);
  require_fit(model, file, split, choice.path);
  if (wanted == Wanted::inputs) return file.load(split, {});
  return file.load(split, model.objective->read_targets(group, file, split));
}

}  // namespace covey
