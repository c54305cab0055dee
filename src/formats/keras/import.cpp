#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/keras/archive.hpp"
#include "formats/keras/compiled.hpp"
#include "formats/keras/keras.hpp"
#include "formats/keras/legacy_file.hpp"
#include "formats/keras/original.hpp"
#include "formats/keras/wiring.hpp"
#include "hdf5/reading.hpp"

namespace covey::keras {
namespace {

/// Settings of any layer that Covey would otherwise pass over in silence.
bool is_lacking(const std::string& key) {
  constexpr std::array<std::string_view, 11> kKeys{"activity_regularizer",
                                                   "adjustment",
                                                   "antialias",
                                                   "crop_to_aspect_ratio",
                                                   "lora_rank",
                                                   "pad_to_aspect_ratio",
                                                   "quantization_config",
                                                   "renorm",
                                                   "rms_scaling",
                                                   "threshold",
                                                   "virtual_batch_size"};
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
  if (layer.is_model() || layer.type == "InputLayer") return "";
  if (layer.type.starts_with("Random")) return "take it out, and give --augment";
  if (rule_for(layer) == nullptr) return "Covey has no such layer";
  for (const Config& setting : layer.config.items()) {
    if (is_lacking(setting.key()) && setting.is_set())
      return fmt::format("Covey has no {:.80}", setting.key());
  }
  if (is_quantized(layer.config["dtype"])) return "its weights are quantised";
  if (layer.config["data_format"].text("") == "channels_first") return "its channels come first";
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

/// The input as data will have it. Covey's samples have spatial axes, and any size for a start
/// where the model leaves that open. Two axes are a grey image, unless the model has layers for
/// series.
Shape sample_for(const SavedLayer& model, Shape sides) {
  constexpr std::array<Index, 4> kOpenSide{0, 4096, 256, 64};
  if (sides.channels() == 0) refuse("its input has no fixed number of channels");
  for (int axis = 0; axis < sides.rank(); ++axis) {
    if (sides[axis] == 0) sides[axis] = kOpenSide.at(sides.rank() - 1);
  }
  bool takes_series = false;
  model.for_each([&](const SavedLayer& layer) { takes_series |= layer.spatial_axes() == 1; });
  if (sides.rank() == 2 && !takes_series) return sides.with(1);
  return sides.rank() == 1 ? sides.widened(3) : sides;
}

/// The sample, in the shape that the first layer expects.
Value input_of(ModelBuilder& builder, const Shape& declared) {
  const int rank = builder.shape(kInputLayer).rank();
  if (rank == declared.rank()) return {};
  const std::vector sides =
      declared.rank() == 1 ? std::vector{Index{-1}} : std::vector{Index{-1}, declared[1]};
  return {builder.add({"input.rearrange", "rearrange", {kInputLayer}, {{"shape", sides}}})};
}

/// Whether a layer that scales comes before any with weights of its own.
bool rescales_its_input(const SavedLayer& model) {
  std::optional<bool> answer;
  model.for_each([&](const SavedLayer& layer) {
    if (answer) return;
    if (layer.type == "Rescaling" || layer.type == "Normalization")
      answer = true;
    else if (!layer.variables.empty())
      answer = false;
  });
  return answer.value_or(false);
}

}  // namespace

bool is_model(const std::string& path) { return is_legacy_file(path) || is_archive(path); }

ImportedModel import_saved(const SavedModel& saved, const std::string& path) {
  const SavedLayer model = SavedLayer::read(saved.model);
  refuse_unsupported(model);
  const Shape declared = model.input();
  Translation translation{
      {path, sample_for(model, declared)}, saved.read_weights(model), saved.is_of_keras_3()};
  const std::vector<Value> outputs =
      translate_model(translation, model, {input_of(translation.builder, declared)});
  if (outputs.size() != 1 || outputs.front().number)
    refuse("the model has {}, but Covey trains for one", counted(std::ssize(outputs), "output"));

  Conventions conventions = conventions_from(saved.compiled, outputs.front().ending);
  if (rescales_its_input(model)) conventions.defaults["pixel-scale"] = "1";
  ImportedModel imported =
      translation.builder.finish({{"output", outputs.front().layer}}, conventions);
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
