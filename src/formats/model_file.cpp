// What is done with a model file's text, apart from reading its layers.
#include "formats/model_file.hpp"

#include <fmt/ranges.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"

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

}  // namespace

std::vector<std::string_view> builtin_models() {
  std::vector<std::string_view> names;
  names.reserve(kBuiltins.size());
  for (const Builtin& builtin : kBuiltins) names.push_back(builtin.name);
  return names;
}

ModelFile find_model(const std::string& name) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name == name) return {name, std::string(builtin.text)};
  }
  if (!exists(name) && name.find_first_of("./") == std::string::npos) {
    refuse("unknown model '{}'; did you mean '{}'? Give a .toml file or one of {}", name,
           nearest(name, builtin_models()), fmt::join(builtin_models(), ", "));
  }
  return {absolute_path(name), read_file(name, kMostTomlBytes)};
}

bool same_definition(const ModelFile& one, const ModelFile& other) {
  return same_value(parse_toml(one.text, one.name), parse_toml(other.text, other.name));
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
