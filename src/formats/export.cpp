#include "formats/export.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"
#include "formats/keras/keras.hpp"
#include "formats/onnx/plugin.hpp"
#include "formats/onnx_origin.hpp"
#include "formats/origin.hpp"
#include "formats/safetensors.hpp"
#include "formats/snapshot.hpp"
#include "graph/parameter_layout.hpp"

namespace covey {
namespace {

/// What 8-bit pixels are divided by anyway.
constexpr double kByteScale = 255;

template <class T>
std::string json_list(const std::vector<T>& items) {
  return Json::array({items.begin(), items.end()}).text();
}

std::string as_safetensors(const Description& description, const Graph& graph,
                           const NamedArrays& weights, Metadata metadata) {
  for (std::size_t i = 0; i < description.inputs.size(); ++i) {
    const std::string prefix =
        description.inputs.size() > 1 ? description.inputs[i].name + '/' : "";
    const Shape input = graph.input(i).channels_first();
    const auto [mean, deviation] = normalization_of(graph, i);
    metadata[prefix + "input_shape"] = json_list<Index>({input.begin(), input.end()});
    metadata[prefix + "mean"] = json_list(mean);
    metadata[prefix + "std"] = json_list(deviation);
  }
  metadata["format"] = "pt";
  metadata[kModelKey] = description.model.text();
  return encode_safetensors(weights, metadata);
}

std::vector<OnnxOutput> outputs_of(const Description& description, const Graph& graph) {
  std::vector<OnnxOutput> all;
  for (const Port& port : graph.outputs()) {
    if (!is_averaged(port.role)) all.push_back({port.name, graph.nodes()[port.node].shape});
  }
  for (const Outputs::Trained& output : description.outputs.trained()) {
    const Task& task = output.task();
    const char* usual_name = is_of_values(task.loss) ? "values" : "logits";
    all[output.index] = {output.name.empty() ? usual_name : output.name,
                         task.output_shape(description.lead().network_shape()), task.scaling};
  }
  return all;
}

std::string as_onnx(const Graph& graph, const std::vector<OnnxOutput>& outputs,
                    const NamedArrays& weights, const Metadata& metadata) {
  void* entry = onnx_plugin_entry("covey_encode_onnx");
  std::string bytes;
  if (!reinterpret_cast<decltype(&covey_encode_onnx)>(entry)(graph, outputs, weights, metadata,
                                                             bytes)) {
    refuse("the model is over the 2 GiB that an ONNX file can hold; export it as .safetensors");
  }
  return bytes;
}

void add_input_duties(const Description& description, const Graph& graph, std::size_t which,
                      std::vector<std::string>& duties) {
  const InputDescription& input = description.inputs[which];
  const std::string of = description.inputs.size() > 1 ? " of " + input.name : "";
  if (const double scale = input.pixel_scale.value_or(1); scale != 1 && scale != kByteScale)
    duties.push_back(fmt::format("divide the pixels{} by {}", of, scale));
  if (graph.standardizes_samples(which)) duties.push_back("standardise each sample" + of);
  if (const Normalization used = normalization_of(graph, which);
      used != read_normalization({}, input.shape.channels()))
    duties.push_back(fmt::format("subtract {} from the inputs{} and divide them by {}", used.mean,
                                 of, used.deviation));
}

/// What the run does around the network, and only ONNX has a place for. Empty if nothing.
std::string scaling_duties(const Description& description, const Graph& graph) {
  std::vector<std::string> duties;
  for (std::size_t i = 0; i < description.inputs.size(); ++i)
    add_input_duties(description, graph, i, duties);
  for (const Outputs::Trained& output : description.outputs.trained()) {
    const auto& [mean, deviation] = output.task().scaling;
    if (mean.empty()) continue;
    duties.push_back(fmt::format("multiply the outputs{} by {} and add {}",
                                 output.name.empty() ? "" : " of " + output.name, deviation, mean));
  }
  return fmt::format("{}", fmt::join(duties, ", and "));
}

/// Whether all the scaling is what a model file of Covey's, or its user, has stated. Whoever
/// rebuilds that model elsewhere knows it.
bool has_stated_scaling(const Description& description) {
  return !conventions_of(description.model) &&
         std::ranges::none_of(description.inputs,
                              [](const auto& input) { return input.standardize.has_value(); }) &&
         std::ranges::all_of(description.outputs.trained(),
                             [](const auto& output) { return output.task().scaling.mean.empty(); });
}

/// What keeps an imported model from computing with the run's weights what the run does. Empty if
/// nothing.
std::string misfit_of(const Description& description) {
  const Conventions conventions = conventions_of(description.model).value_or(Conventions{});
  for (const Outputs::Trained& output : description.outputs.trained()) {
    const Ending ending = conventions.ending(output.index);
    if (ending != Ending::none && ending != Ending::sigmoid && output.task().has_sigmoids())
      return "it ends in a softmax, where the run has a sigmoid for each output";
  }
  return OnnxOrigin::of(description.model).misfit;
}

/// Refuses an export that would give other results than the run. Returns what the user's code has
/// to do for it.
std::string checked_duties(const Description& description, const Graph& graph, ExportFormat format,
                           const ExportSettings& settings) {
  if (format == ExportFormat::onnx) return "";
  const bool is_for_module = format == ExportFormat::safetensors;
  if (const std::string misfit = misfit_of(description); !misfit.empty())
    refuse(
        "these weights would not give the run's results in the model that they came from, since "
        "{}. Export the run as .onnx",
        misfit);
  std::string duties = scaling_duties(description, graph);
  if (duties.empty() || settings.accepts_unscaled ||
      (is_for_module && has_stated_scaling(description)))
    return duties;
  refuse(
      "a .{} file has no place for the run's scaling, and would predict wrongly without it. Export "
      "the run as .onnx, or give --accept-unscaled if your code will {}",
      name_of(format, kExportFormatNames), duties);
}

/// A model file may have been edited, so this keeps just the model's tensors, and checks them.
NamedArrays weights_of(const Graph& graph, const NamedArrays& stored, const std::string& source) {
  const ParameterLayout layout(graph);
  std::vector<float> flat(layout.size());
  layout.from_arrays(stored, source, flat);
  return layout.to_arrays(flat);
}

/// Says what goes in and comes out. Only Keras has the channels last.
Exported outline(const Graph& graph, const std::vector<OnnxOutput>& outputs, bool is_keras) {
  const auto add = [&](std::string& text, const std::string& name, const Shape& shape) {
    text += fmt::format("{}{} (N, {})", text.empty() ? "" : " and ", name,
                        fmt::join(is_keras ? shape : shape.channels_first(), ", "));
  };
  Exported exported;
  for (std::size_t i = 0; i < graph.inputs().size(); ++i)
    add(exported.inputs, graph.inputs().size() > 1 ? graph.inputs()[i].name : "scaled pixels",
        graph.input(i));
  for (const OnnxOutput& output : outputs)
    add(exported.outputs, is_keras && outputs.size() == 1 ? "outputs" : output.name, output.shape);
  if (outputs.empty()) exported.outputs = "only the loss";
  return exported;
}

}  // namespace

Options options_of(ExportSettings& settings) {
  return {option::toggle("accept-unscaled",
                         "Leave the run's scaling of inputs and outputs to your code",
                         settings.accepts_unscaled)};
}

ExportFormat export_format_of(const std::string& path) {
  for (std::size_t i = 0; i < kExportFormatNames.size(); ++i) {
    if (lowercase(path).ends_with(fmt::format(".{}", kExportFormatNames[i])))
      return ExportFormat(i);
  }
  refuse("--out must end in .onnx, .safetensors or .keras, not '{}'", path);
}

Exported export_model(const std::string& source, ExportFormat format, const std::string& path,
                      const ExportSettings& settings) {
  Snapshot snapshot = read_trained_model(source);
  const Description description =
      format == ExportFormat::onnx ? snapshot.description.for_predicting() : snapshot.description;
  const Graph graph = description.graph();
  const NamedArrays weights = weights_of(graph, std::exchange(snapshot.weights, {}), source);
  const Metadata metadata = metadata_of(description, snapshot.provenance);
  const std::vector<OnnxOutput> outputs = outputs_of(description, graph);

  Exported exported = outline(graph, outputs, format == ExportFormat::keras);
  if (const Space& space = description.lead().space; space.is_turned) {
    exported.inputs += " of scans that are turned to RAS";
    if (space.has_spacing())
      exported.inputs += fmt::format(" with voxels of {} mm", space.spacing_text());
  }
  exported.step = snapshot.progress.step;
  std::string bytes;
  if (format == ExportFormat::keras) {
    std::vector<Shape> inputs(graph.inputs().size());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = graph.input(i);
    bytes = keras::encode(description.model, inputs, weights);

  } else {
    bytes = format == ExportFormat::onnx ? as_onnx(graph, outputs, weights, metadata)
                                         : as_safetensors(description, graph, weights, metadata);
  }
  exported.duties = checked_duties(description, graph, format, settings);
  write_sealed(path, kExportKind, bytes);
  exported.bytes = bytes.size();
  return exported;
}

}  // namespace covey
