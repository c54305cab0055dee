#include "train/outline.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/name_lists.hpp"
#include "data/source.hpp"
#include "formats/imported_model.hpp"
#include "graph/freezing.hpp"
#include "model/roles.hpp"
#include "run/holdout.hpp"
#include "train/scaling.hpp"

namespace covey {
namespace {

/// The shape that the model gives each input, if it gives one.
std::vector<std::optional<Shape>> declared_shapes(const ModelFile& model) {
  std::vector<std::optional<Shape>> shapes;
  for (const Blueprint::Layer& layer : blueprint_of(model).layers) {
    if (layer.type == "input" && !layer.is_target()) shapes.push_back(layer.declared_shape());
  }
  return shapes;
}

/// Inputs of unknown shapes are tried as images.
bool gives_maps(const ModelFile& model, const std::vector<std::optional<Shape>>& shapes) {
  ModelEnds ends{.outputs = std::vector<OutputEnd>(port_names(model).outputs.size(), {2})};
  for (const std::optional<Shape>& shape : shapes)
    ends.inputs.push_back({shape.value_or(Shape{64, 64, 1})});
  const std::optional<Graph> graph = try_graph(model, ends);
  const auto is_map = [&](const Port& port) {
    return graph->nodes()[port.node].shape.pixels() > 1;
  };
  return graph && (std::ranges::any_of(graph->outputs(), is_map) ||
                   std::ranges::any_of(graph->targets(), is_map));
}

/// Where samples differ in size, it may jut out of some or all.
Shape patch_of(const Shape& sample, const std::vector<Index>& sides, bool may_jut) {
  Shape patch = sample;
  const int axes = sample.rank() - 1;
  bool fits = axes > 0 && (sides.size() == 1 || std::ssize(sides) == axes);
  for (int axis = 0; axis < axes; ++axis) {
    patch[axis] = sides[axis % sides.size()];
    fits = fits && (may_jut || patch[axis] <= sample[axis]);
  }
  if (fits) return patch;
  throw AgreedError(Status::usage,
                    fmt::format("--patch {} does not fit into samples of {}", fmt::join(sides, "x"),
                                shape_text(axes > 0 ? sample.spatial() : sample)));
}

/// Inputs with other axes than the leading one, such as tables, stay whole.
void cut_patches(Description& description, const std::vector<Index>& sides, bool may_jut = false) {
  const InputDescription& lead = description.lead();
  for (InputDescription& input : description.inputs) {
    const bool follows = input.shape.rank() == lead.shape.rank() && input.shape.pixels() > 1;
    if (sides.empty() || (&input != &lead && !follows)) continue;
    if (input.shape.spatial() != lead.shape.spatial()) {
      throw AgreedError(
          Status::usage,
          fmt::format("--patch needs inputs of one size, but they are {}; --size gives them one",
                      description.inputs_text()));
    }
    input.patch = patch_of(input.shape, sides, may_jut);
  }
}

ReadOptions reading_of(const TrainSettings& settings) {
  ReadOptions reading = settings.reading;
  reading.as_trained.is_early = settings.edition < Edition::third;
  reading.has_spare_masks = !settings.val.empty();
  return reading;
}

/// With what the options alone say of its scaling.
Outline outline_of(const Group& group, Description description, const TrainSettings& settings) {
  for (std::size_t i = 0; InputDescription& input : description.inputs) {
    const Index channels = input.shape.channels();
    const InputScaling scaling(settings, description, i++, {}, read_normalization({}, channels));
    input.normalization = scaling.given(channels);
    input.standardize = scaling.standardize();
  }
  const Graph graph = settled_graph(group, description, settings);
  return {description, graph};
}

}  // namespace

FieldFiles open_training_data(const Group& group, const TrainSettings& settings,
                              const std::vector<Shape>& shapes) {
  const ModelFile& model = settings.model_file;
  std::vector<std::optional<Shape>> known(shapes.begin(), shapes.end());
  if (known.empty()) group.agree([&] { known = declared_shapes(model); });
  const PortNames ports = port_names(model);
  const bool has_maps = gives_maps(model, known);
  const ReadOptions reading = reading_of(settings);
  std::vector<FieldFiles::Input> inputs;
  inputs.reserve(known.size());
  for (std::size_t i = 0; i < known.size(); ++i) {
    inputs.push_back({ports.inputs[i],
                      {.input = known[i],
                       .gives_maps = has_maps,
                       .is_trained = known[i] && conventions_of(model) && settings.patch.empty(),
                       .takes_any_size = !settings.patch.empty(),
                       .takes_crops = known.size() == 1 && settings.augment.resized_crop &&
                                      settings.patch.empty() && !reading.as_trained.is_early}});
  }
  return {group, settings.data, reading, inputs, ports.labelled};
}

FieldFiles open_validation_data(const Group& group, const TrainSettings& settings,
                                const FieldSplit& train) {
  const PortNames ports = port_names(settings.model_file);
  std::vector<FieldFiles::Input> inputs;
  for (std::size_t i = 0; i < ports.inputs.size(); ++i) {
    const DataFile& file = train.files.input(i);
    const InputDescription input{.shape = file.taken_shape(train.name),
                                 .space = file.space(train.name),
                                 .resize = file.resize(train.name)};
    const bool is_covered =
        !settings.patch.empty() || (ports.inputs.size() == 1 && input.keeps_the_extent_of_scans() &&
                                    gives_maps(settings.model_file, {input.shape}));
    inputs.push_back({ports.inputs[i],
                      {.input = input.shape,
                       .is_trained = true,
                       .takes_any_size = is_covered,
                       .resize = input.resize,
                       .takes_crops = file.keeps_sizes_for_crops(train.name),
                       .space = input.space},
                      file.pixel_scale()});
  }
  // Files of targets are for the training data alone.
  ReadOptions reading = reading_of(settings);
  reading.spacing.clear();  // that of the training data holds
  reading.sample_weights = without_files(reading.sample_weights);
  if (!target_files_in(reading.labels).empty())
    reading.as_trained.labels = without_files(std::exchange(reading.labels, ""));
  return {group, settings.val, reading, inputs, ports.labelled};
}

Description first_description(const Group& group, const TrainSettings& settings,
                              const FieldSplit& train, const std::optional<FieldSplit>& validation,
                              const Description* precedent) {
  Description description{settings.model_file};
  const std::vector<std::string> names = port_names(description.model).inputs;
  for (std::size_t i = 0; const Shape& shape : train.files.shapes(train.name)) {
    const DataFile& file = train.files.input(i);
    description.inputs.push_back({.name = names[i++],
                                  .shape = shape,
                                  .fill = settings.reading.fill,
                                  .space = file.space(train.name),
                                  .resize = file.resize(train.name),
                                  .takes_crops = file.keeps_sizes_for_crops(train.name),
                                  .pixel_scale = file.pixel_scale()});
  }
  cut_patches(description, settings.patch,
              train.files.is_fed() || train.files.lead().source().image_array(train.name).sizes);
  if (settings.edition != Edition::first && names.size() == 1)
    group.agree([&] {
      const InputDescription& input = description.lead();
      description.model = with_axes_of({input.patch.value_or(input.shape), settings.reading.layout},
                                       description.model);
    });
  description.outputs = precedent != nullptr
                            ? precedent->outputs
                            : infer_outputs(group, description, train, validation, settings.task);
  return description;
}

Graph settled_graph(const Group& group, Description& description, const TrainSettings& settings) {
  Graph graph;
  group.agree([&] {
    graph = description.graph();
    for (std::size_t i = 0; InputDescription& input : description.inputs) {
      if (graph.standardizes_samples(i) && input.shape.pixels() == 1)
        refuse("--standardize=sample needs samples of more than one pixel");
      input.normalization = normalization_of(graph, i++);
    }
    freeze(graph, settings.freeze, settings.freeze_except);
  });
  return graph;
}

Outline outline_without_data(const Group& group, const TrainSettings& settings,
                             const ModelEnds& ends) {
  Description description;
  group.agree([&] {
    description = assumed_description(settings.model_file, read_graph(settings.model_file, ends),
                                      settings.task);
  });
  cut_patches(description, settings.patch);
  return outline_of(group, description, settings);
}

Outline outline_problem(const Group& group, const TrainSettings& settings) {
  const FieldFiles files = open_training_data(group, settings, {});
  return outline_of(
      group,
      first_description(group, settings, {files, training_split(files.lead(), settings)}, {}),
      settings);
}

}  // namespace covey
