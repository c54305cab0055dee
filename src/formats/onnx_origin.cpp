#include "formats/onnx_origin.hpp"

#include <cmath>

#include "base/json.hpp"

namespace covey {
namespace {

template <class T>
std::string json_list(const std::vector<T>& items) {
  return Json::array({items.begin(), items.end()}).text();
}

/// JSON does not tell integers from other numbers, so whole ones are listed as both.
Bundle legend_in(const Metadata& metadata, const std::string& origin) {
  Bundle legend;
  for (const auto& [name, list] : metadata) {
    for (const Json& item : Json::parse_foreign(list, "the metadata of " + origin).items()) {
      if (const auto text = item.string()) legend.strings[name].push_back(*text);
      const std::optional<double> number = item.number();
      if (number) legend.numbers[name].values.push_back(*number);
      if (number && *number == std::floor(*number) && std::abs(*number) <= 0x1p53)
        legend.integers[name].push_back(std::llround(*number));
    }
  }
  return legend;
}

}  // namespace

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

Metadata metadata_of(const Task& task) {
  const Bundle legend = task.legend();
  Metadata metadata;
  for (const auto& [name, texts] : legend.strings) metadata[name] = json_list(texts);
  for (const auto& [name, integers] : legend.integers) metadata[name] = json_list(integers);
  for (const auto& [name, numbers] : legend.numbers) metadata[name] = json_list(numbers.values);
  return metadata;
}

std::optional<Task> exported_task(const ModelFile& file, std::size_t output) {
  const Metadata all = OnnxOrigin::of(file).metadata;
  if (all.empty()) return std::nullopt;
  const std::vector<std::string> names = port_names(file).outputs;
  const std::string prefix = names.size() == 1 ? "" : names[output] + '/';
  Metadata metadata;
  for (const auto& [key, value] : all) {
    if (key.starts_with(prefix)) metadata[key.substr(prefix.size())] = value;
  }
  if (!metadata.contains("class_labels") && !metadata.contains("value_names")) return std::nullopt;
  return Task::from_legend(legend_in(metadata, file.name), file.name);
}

}  // namespace covey
