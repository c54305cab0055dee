#include "inference/data_choice.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/toml.hpp"
#include "data/layout.hpp"

namespace covey {
namespace {

/// A split without labels, such as a competition's test set, is passed over where they are needed.
std::string split_of(const DataFile& file, const DataChoice& choice, Wanted wanted) {
  for (const std::string& split : choice.splits()) {
    if (wanted != Wanted::inputs && file.find({split}) && file.labels(split)) return split;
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

DataChoice as_in_run(const Group& group, const std::string& settings, DataChoice choice,
                     Wanted wanted, Log& log) {
  Property run;
  group.agree([&] { run = parse_toml(settings, "the model's settings"); });
  const auto stored = [&](const std::string& name) {
    const Property* value = run.find(name);
    return value != nullptr ? value->spelling : std::string();
  };
  auto& [images, labels, layout, scale] = choice.reading;
  const bool is_own = group.broadcast_value(
      (is_same_file(choice.path, stored("data")) || is_same_file(choice.path, stored("val"))) &&
      (images.empty() || images == stored("images")));
  std::string flags;
  for (const auto& [name, given] :
       {std::pair{"images", &images}, {"labels", &labels}, {"layout", &layout}}) {
    if (!given->empty() || stored(name).empty() || (given == &labels && wanted == Wanted::inputs))
      continue;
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
                  Wanted wanted) {
  const DataFile file(group, choice.path, choice.reading_for(model), model.input);
  const std::string split = split_of(file, choice, wanted);
  if (const Shape shape = file.shape(split); shape != model.input) {
    throw AgreedError(Status::usage,
                      fmt::format("the images in {} are {}, but the model takes {}", choice.path,
                                  shape_text(shape), shape_text(model.input)));
  }
  if (wanted == Wanted::inputs) return file.load(split, {});
  return file.load(split, model.objective->read_targets(group, file, split));
}

}  // namespace covey
