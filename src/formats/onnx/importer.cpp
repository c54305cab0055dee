#include "formats/onnx/importer.hpp"

#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "formats/onnx/own_export.hpp"
#include "formats/onnx/plugin.hpp"
#include "formats/onnx/translator.hpp"

namespace covey {

// Protobuf has no magic number, but writes fields in order: the version of the format, and then
// one of the next few. A file that begins with a length, as safetensors do, has zeros after that.
bool is_onnx(const std::string& path) {
  using namespace std::string_view_literals;
  constexpr char kVersionTag = 8, kLatestLikelyVersion = 31;
  constexpr auto kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42"sv;
  std::string start(8, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start[0] == kVersionTag && start[1] > 0 && start[1] <= kLatestLikelyVersion &&
         kNextTags.find(start[2]) != std::string_view::npos && !start.ends_with("\0\0\0\0"sv);
}

ImportedModel import_onnx(const std::string& path, const GivenSamples& samples) {
  const auto decode =
      reinterpret_cast<decltype(&covey_decode_onnx)>(onnx_plugin_entry("covey_decode_onnx"));
  from_onnx::File file;
  if (!decode(Mapping::of_file(path, 0, std::filesystem::file_size(path)).bytes(), file))
    refuse("{} begins as an ONNX model does, but is cut short or damaged", path);
  const from_onnx::OwnExport own(file);
  ImportedModel model = from_onnx::translate(std::move(file), path, samples);
  own.restore(model.file);
  return model;
}

}  // namespace covey
