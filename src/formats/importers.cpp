#include <fmt/ranges.h>
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "formats/imported_model.hpp"
#include "formats/keras/keras.hpp"
#include "formats/onnx/importer.hpp"
#include "formats/safetensors.hpp"
#include "tracing/replay.hpp"

namespace covey {
namespace {

struct Importer {
  /// Looks at a regular file's contents, briefly, and never throws.
  bool (*recognizes)(const std::string& path);
  ImportedModel (*import)(const std::string& path);
};

/// A trace is a safetensors file whose header begins with its calls.
bool is_trace(const std::string& path) {
  constexpr std::string_view kStart = R"({"__metadata__": {"covey_trace")";
  std::string start(sizeof(std::uint64_t) + kStart.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with(kStart);
}

ImportedModel import_trace(const std::string& path) {
  auto [arrays, metadata] =
      decode_safetensors(Mapping::of_file(path, 0, std::filesystem::file_size(path)).bytes(), path);
  ImportedModel model = tracing::replay(metadata["covey_trace"], std::move(arrays), path);
  model.file.original = metadata["original"];
  return model;
}

const std::vector<Importer> kImporters{
    {is_trace, import_trace},
    {is_onnx, [](const std::string& path) { return import_onnx(path); }},
    {keras::is_model, keras::import_file},
};

const Importer* importer_of(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return nullptr;
  const auto found =
      std::ranges::find_if(kImporters, [&](const Importer& each) { return each.recognizes(path); });
  return found == kImporters.end() ? nullptr : &*found;
}

}  // namespace

ModelFile find_model(const std::string& name) {
  const bool is_file = exists(name) && !is_folder(name);
  if (auto builtin = builtin_model(name); builtin && (!is_file || builtin->name == name))
    return *builtin;
  if (is_importable(name)) return import_model(name).file;
  if (!exists(name) && name.find_first_of("./") == std::string::npos) {
    refuse("unknown model '{}'{} Give a .toml, ONNX or Keras file, or one of {}", name,
           suggestion(name, builtin_models()), fmt::join(builtin_models(), ", "));
  }
  return ModelFile::of_toml(absolute_path(name), read_file(name, kMostTomlBytes));
}

bool is_importable(const std::string& path) { return importer_of(path) != nullptr; }

ImportedModel import_model(const std::string& path) {
  const Importer* importer = importer_of(path);
  if (importer == nullptr) refuse("cannot read {} as an ONNX or Keras model", path);
  return importer->import(path);
}

ModelFile with_axes_of(const GivenSamples& samples, const ModelFile& model) {
  if (!model.has_weights || !is_onnx(model.name)) return model;
  const Shape own = read_graph(model, {}).input();
  const bool may_be_turned = own == samples.shape.channels_first() ||
                             own.channels_first() == samples.shape || own.rank() == 1;
  // The file may leave sides free that its layers then build in.
  const bool fits = try_graph(model, ModelEnds::of(samples.shape)).has_value();
  return may_be_turned || !fits ? import_onnx(model.name, samples).file : model;
}

}  // namespace covey
