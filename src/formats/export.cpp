#include "formats/export.hpp"

#include <dlfcn.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/onnx/plugin.hpp"
#include "formats/safetensors.hpp"
#include "model/parameters.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

template <class T>
std::string json_list(const std::vector<T>& items) {
  return Json::array({items.begin(), items.end()}).text();
}

/// What a program needs besides the network: how to scale pixels, and what the logits stand for.
Metadata metadata_of(const Description& description) {
  Metadata metadata{{"class_names", json_list(description.classes.names)},
                    {"class_labels", json_list(description.classes.labels)}};
  if (description.pixel_scale) metadata["pixel_scale"] = Json(*description.pixel_scale).text();
  return metadata;
}

std::string as_safetensors(const Model& model, const NamedArrays& weights, Metadata metadata) {
  const ImageShape& image = model.input();
  metadata["format"] = "pt";
  metadata["input_shape"] = json_list<Index>({image.channels, image.height, image.width});
  metadata["mean"] = json_list(model.normalization.mean);
  metadata["std"] = json_list(model.normalization.deviation);
  metadata[kModelKey] = model.file.text;
  return encode_safetensors(weights, metadata);
}

std::string as_onnx(const Model& model, const NamedArrays& weights, const Metadata& metadata) {
  void* plugin = dlopen("$ORIGIN/../lib/covey/libcovey-onnx.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = plugin != nullptr ? dlsym(plugin, "covey_encode_onnx") : nullptr;
  if (entry == nullptr) {
    refuse("the ONNX plug-in did not load ({}); Covey must be built where CMake finds ONNX",
           dlerror());
  }
  std::string bytes;
  if (!reinterpret_cast<decltype(&covey_encode_onnx)>(entry)(model, weights, metadata, bytes)) {
    refuse("the model is over the 2 GiB that an ONNX file can hold; export it as .safetensors");
  }
  return bytes;
}

std::string format_of(const std::string& path) {
  for (const std::string format : {"onnx", "safetensors"}) {
    if (lowercase(path).ends_with('.' + format)) return format;
  }
  refuse("--out must end in .onnx or .safetensors, not '{}'", path);
}

/// A model file may have been edited, so this keeps just the model's tensors, and checks them.
NamedArrays weights_of(const Model& model, const NamedArrays& stored, const std::string& source) {
  const ParameterLayout layout(model);
  std::vector<float> flat(layout.size());
  layout.from_arrays(stored, source, flat);
  return layout.to_arrays(flat);
}

}  // namespace

Exported export_model(const std::string& run, const std::string& path) {
  const std::string format = format_of(path);
  const std::string source = weights_file(run);
  require_not_input(path, source);
  require_writable(path);

  Snapshot snapshot = read_snapshot(source, Check::arrays);
  const Description& description = snapshot.description;
  const Model model =
      build_model(description.model, {description.input, description.classes.count()});
  const NamedArrays weights = weights_of(model, std::exchange(snapshot.weights, {}), source);
  const Metadata metadata = metadata_of(description);
  const std::string bytes = format == "onnx" ? as_onnx(model, weights, metadata)
                                             : as_safetensors(model, weights, metadata);
  write_atomically(path, bytes);
  return {source, format, model, snapshot.progress.step, bytes.size()};
}

}  // namespace covey
