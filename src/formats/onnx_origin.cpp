#include "formats/onnx_origin.hpp"

#include "base/json.hpp"

namespace covey {

OnnxOrigin OnnxOrigin::of(const ModelFile& file) {
  if (!file.original.starts_with("{\"onnx_metadata\"")) return {};
  const Json json = Json::parse(file.original);
  OnnxOrigin origin{.misfit = json.text_at("misfit").value_or("")};
  for (const Json& entry : json.at("onnx_metadata").items())
    origin.metadata[entry.text_at("key").value_or("")] = entry.text_at("value").value_or("");
  return origin;
}

std::string OnnxOrigin::text() const {
  std::vector<Json> entries;
  entries.reserve(metadata.size());
  for (const auto& [key, value] : metadata)
    entries.push_back(Json::object({{"key", key}, {"value", value}}));
  return Json::object({{"onnx_metadata", Json::array(entries)}, {"misfit", misfit}}).text();
}

}  // namespace covey
