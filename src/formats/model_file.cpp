// What is done with a model file's text, apart from reading its layers.
#include "formats/model_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "formats/imported_model.hpp"

namespace covey {
namespace {

struct Builtin {
  std::string_view name, text;
};

constexpr std::array kBuiltins{
#include "builtin_models.inc"
};

bool same_value(const Property& one, const Property& other) {
  if (one.spelling != other.spelling || one.items.size() != other.items.size()) return false;
  for (std::size_t i = 0; i < one.items.size(); ++i) {
    const Property* twin =
        one.kind == Property::Kind::table ? other.find(one.items[i].key) : &other.items[i];
    if (twin == nullptr || !same_value(one.items[i], *twin)) return false;
  }
  return true;
}

/// All but the defaults, which a run's settings hold by themselves.
Property definition_in(const ModelFile& file) {
  Property root = parse_toml(file.text, file.name);
  for (Property& table : root.items) {
    if (table.key != "imported") continue;
    std::erase_if(table.items, [](const Property& item) { return item.key != "ending"; });
  }
  return root;
}

}  // namespace

std::vector<std::string_view> builtin_models() {
  std::vector<std::string_view> names;
  names.reserve(kBuiltins.size());
  for (const Builtin& builtin : kBuiltins) names.push_back(builtin.name);
  return names;
}

ModelFile find_model(const std::string& name) {
  const bool is_file = exists(name) && !is_folder(name);
  for (const auto& [builtin, text] : kBuiltins) {
    if (builtin == (is_file ? name : lowercase(name)))
      return {std::string(builtin), std::string(text)};
  }
  if (is_importable(name)) return import_model(name).file;
  if (!exists(name) && name.find_first_of("./") == std::string::npos) {
    refuse("unknown model '{}'{} Give a .toml, ONNX or Keras file, or one of {}", name,
           suggestion(name, builtin_models()), fmt::join(builtin_models(), ", "));
  }
  return {absolute_path(name), read_file(name, kMostTomlBytes)};
}

std::optional<Graph> try_graph(const ModelFile& file, const ModelEnds& ends) {
  try {
    return read_graph(file, ends);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Conventions> conventions_of(const ModelFile& file) {
  const Property root = parse_toml(file.text, file.name);
  const Property* table = root.find("imported");
  return table != nullptr ? std::optional(Conventions::read(*table)) : std::nullopt;
}

bool same_definition(const ModelFile& one, const ModelFile& other) {
  return same_value(definition_in(one), definition_in(other));
}

std::optional<Normalization> normalization_in(const std::string& text, Index channels) {
  try {
    const Property root = parse_toml(text, "");
    if (root.find("layers") == nullptr) return std::nullopt;
    const Property* input = root.find("input");
    return read_normalization(input != nullptr ? *input : Property{}, channels);
  } catch (const Error&) {
    return std::nullopt;
  }
}

ModelFile with_normalization(ModelFile file, const Normalization& given, Index channels) {
  for (const auto& [key, numbers] : {std::pair("mean", given.mean), {"std", given.deviation}}) {
    if (numbers.empty()) continue;
    const std::string misfit = channel_misfit(numbers.size(), channels);
    if (!misfit.empty()) refuse("--{} {}", key, misfit);
    file.text = toml_with_numbers(file.text, "input", key, numbers);
  }
  return file;
}

}  // namespace covey
