#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "formats/imported_model.hpp"
#include "formats/keras/keras.hpp"
#include "formats/onnx/importer.hpp"

namespace covey {
namespace {

struct Importer {
  /// Looks at a regular file's contents, briefly, and never throws.
  bool (*recognizes)(const std::string& path);
  ImportedModel (*import)(const std::string& path);
};

const std::vector<Importer> kImporters{
    {is_onnx, import_onnx},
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

bool is_importable(const std::string& path) { return importer_of(path) != nullptr; }

ImportedModel import_model(const std::string& path) {
  const Importer* importer = importer_of(path);
  if (importer == nullptr) refuse("cannot read {} as an ONNX or Keras model", path);
  return importer->import(path);
}

}  // namespace covey
