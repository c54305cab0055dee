#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "formats/keras/archive.hpp"
#include "formats/keras/compiled.hpp"
#include "formats/keras/inputs.hpp"
#include "formats/keras/keras.hpp"
#include "formats/keras/legacy_file.hpp"
#include "formats/keras/original.hpp"
#include "hdf5/reading.hpp"

namespace covey::keras {
namespace {

/// Settings of any layer that Covey would otherwise pass over in silence.
bool is_lacking(const std::string& key) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"activity_regularizer", "adjustment", "antialias", "crop_to_aspect_ratio", "lora_rank",
       "mask_zero", "pad_to_aspect_ratio", "quantization_config", "renorm", "rms_scaling",
       "sliding_window", "threshold", "use_gate", "virtual_batch_size"});
  return key.ends_with("_constraint") || std::ranges::count(kKeys, key) > 0;
}

/// Such a policy is called "int8_from_float32", or has a class of its own.
bool is_quantized(const Config& policy) {
  return policy.is_text() ? policy.text().find("_from_") != std::string::npos
                          : policy["config"].has("mode");
}

/// What can be told without its input. Empty if nothing is wrong.
std::string problem_of(const SavedLayer& layer) {
  if (layer.type == "Lambda") return "its Python code is never run";
  if (layer.is_custom) return "it is a custom class, whose Python code is never run";
  if (layer.type == "RandomCrop")
    return "what it does outside training differs between Keras's versions; leave it out, and give "
           "--augment crop or --patch";
  if (layer.is_model() || layer.type == "InputLayer") return "";
  if (rule_for(layer) == nullptr)
    return fmt::format("Covey has no {:.80}", layer.config["function"].text("such layer"));
  for (const Config& setting : layer.config.items()) {
    if (is_lacking(setting.key()) && setting.is_set())
      return fmt::format("Covey has no {:.80}", setting.key());
  }
  if (is_quantized(layer.config["dtype"])) return "its weights are quantised";
  if (const Config function = layer.config["activation"]; !is_known_activation(function)) {
    const Config name = function.is_text()             ? function
                        : function["config"].is_text() ? function["config"]
                                                       : function["class_name"];
    return fmt::format("Covey has no activation {:?}", name.text().substr(0, 80));
  }
  return "";
}

void refuse_unsupported(const SavedLayer& model) {
  std::vector<std::string> problems;
  model.for_each([&](const SavedLayer& layer) {
    const std::string problem = problem_of(layer);
    if (problem.empty()) return;
    problems.push_back(fmt::format(
        "{:?} ({:.80}): {}", layer.path.empty() ? layer.name : layer.path, layer.type, problem));
  });
  if (!problems.empty()) refuse("cannot take these layers:\n  {}", fmt::join(problems, "\n  "));
  if (!model.is_model()) refuse("it holds a {:?}, which is no model", model.type);
}

/// The samples, in the shapes that the first layers expect.
KerasTensors add_inputs(Translation& translation, const std::vector<ModelInput>& inputs) {
  for (const ModelInput& input : inputs)
    translation.builder.add_input(inputs.size() == 1 ? "input" : input.end.name, input.sample);
  KerasTensors tensors;
  for (const ModelInput& input : inputs) {
    int layer = static_cast<int>(tensors.size());
    if (Dims sides = tracing::dims_of(input.declared); std::ssize(sides) != input.sample.rank()) {
      if (!sides.empty()) sides.front() = -1;
      layer =
          translation.builder.add({"input.rearrange", "rearrange", {layer}, {{"shape", sides}}});
    }
    tensors.push_back(
        {translation.value_of(layer, input.is_turned), Ending::none, input.is_turned});
  }
  return tensors;
}

/// A layer that gives several has them numbered.
std::vector<Port> output_ports(Translation& translation, const std::vector<End>& ends,
                               const KerasTensors& outputs) {
  const auto is_tensor = [](const KerasTensor& output) { return output.x.has_samples; };
  if (ends.empty() || ends.size() != outputs.size() || !std::ranges::all_of(outputs, is_tensor))
    refuse("the model's outputs are not tensors of its layers");
  translation.tracer.name_layers("output.");
  std::vector<Port> ports;
  std::map<std::string, int> counts;
  for (const End& end : ends) {
    const int count = ++counts[end.name];
    const KerasTensor& output = outputs[ports.size()];
    ports.push_back({count > 1 ? fmt::format("{}_{}", end.name, count) : end.name,
                     translation.layer_of(output.x, output.is_turned)});
  }
  if (ports.size() == 1) ports.front().name = "output";
  return ports;
}

void set_pixel_scales(const std::vector<ModelInput>& inputs, Conventions& conventions) {
  if (std::ranges::none_of(inputs, &ModelInput::is_raw)) return;
  std::vector<std::string_view> scales(inputs.size());
  std::ranges::transform(inputs, scales.begin(),
                         [](const auto& in) { return in.is_raw ? "1" : ""; });
  conventions.defaults["pixel-scale"] = fmt::format("{}", fmt::join(scales, ","));
}

}  // namespace

bool is_model(const std::string& path) { return is_legacy_file(path) || is_archive(path); }

ImportedModel import_saved(const SavedModel& saved, const std::string& path) {
  const SavedLayer model = SavedLayer::read(saved.model);
  refuse_unsupported(model);
  const std::vector<ModelInput> inputs = inputs_of(model);
  Translation translation{ModelBuilder(path), saved.read_weights(model), saved.is_of_keras_3(),
                          saved.keeps_modes_of_calls()};
  const KerasTensors outputs = translate_model(translation, model, add_inputs(translation, inputs));
  const std::vector<End> ends = ends_of(model, "output_layers");
  const std::vector<Port> ports = output_ports(translation, ends, outputs);

  Conventions conventions = conventions_from(saved.compiled, ends, outputs);
  set_pixel_scales(inputs, conventions);
  ImportedModel imported = translation.builder.finish(ports, conventions);
  for (const auto& [name, array] : imported.weights) {
    if (translation.weights.erase(name) == 0) refuse("a layer's name does not suit {:?}", name);
  }
  imported.file.original = original_of(saved, translation.weights);
  return imported;
}

ImportedModel import_file(const std::string& path) {
  return reading_hdf5(path, [&] {
    try {
      return import_saved(is_legacy_file(path) ? open_legacy_file(path) : open_archive(path), path);
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(path)) throw;
      refuse("{}: {}", path, error.what());
    }
  });
}

}  // namespace covey::keras
