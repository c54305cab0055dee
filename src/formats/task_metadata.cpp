// A task as the metadata of an export, and back.
#include <cmath>

#include "base/json.hpp"
#include "formats/onnx_origin.hpp"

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
