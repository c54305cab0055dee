// The stored form of a blueprint.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/properties.hpp"
#include "model/blueprint.hpp"
#include "model/json_property.hpp"

namespace covey {
namespace {

using Document = nlohmann::json;  // which sorts keys, so equal graphs have equal texts
using Kind = Property::Kind;

/// JSON has no infinity, so that is an object with this key, and its spelling.
constexpr const char* kUnbounded = "real";

Document document_of(const Property& value) {
  if (value.kind == Kind::boolean) return value.boolean();
  if (value.kind == Kind::integer) return std::stoll(value.spelling);
  if (value.kind == Kind::real) {
    const double number = parse_number<double>(value.spelling).value_or(NAN);
    return std::isfinite(number) ? Document(number) : Document{{kUnbounded, value.spelling}};
  }
  if (value.kind != Kind::array && value.kind != Kind::table) return value.spelling;
  Document all = value.kind == Kind::array ? Document::array() : Document::object();
  for (const Property& item : value.items)
    (all.is_array() ? all.emplace_back() : all[item.key]) = document_of(item);
  return all;
}

Property property_of(const Document& value, const std::string& key, const std::string& place) {
  if (value.is_boolean()) return property(key, value.get<bool>(), place);
  if (value.is_number_integer()) return property(key, value.get<Index>(), place);
  if (value.is_number()) return property(key, value.get<double>(), place);
  if (!value.is_structured()) return property(key, value.get<std::string>(), place);
  if (value.contains(kUnbounded))
    return {Kind::real, key, place, value[kUnbounded].get<std::string>()};
  Property all{value.is_array() ? Kind::array : Kind::table, key, place};
  for (const auto& item : value.items())
    all.items.push_back(property_of(item.value(), value.is_array() ? key : item.key(), place));
  return all;
}

Blueprint blueprint_in(const Document& root, const std::string& source) {
  Blueprint blueprint;
  const auto earlier = [&](const Document& layer) {
    return static_cast<int>(property_of(layer, "a layer's number", source)
                                .integer(0, std::ssize(blueprint.layers) - 1));
  };
  for (const Document& stored : root.at("layers")) {
    Blueprint::Layer layer{stored.at("type"), stored.at("name"),
                           property_of(stored.at("keys"), "keys", source)};
    for (const Document& input : stored.at("from")) layer.from.push_back(earlier(input));
    if (stored.contains("like")) layer.like = earlier(stored["like"]);
    blueprint.layers.push_back(std::move(layer));
  }
  for (const Document& stored : root.at("outputs")) {
    blueprint.outputs.push_back({stored.at("name"), earlier(stored.at("from"))});
    if (stored.contains("size")) blueprint.outputs.back().size = stored["size"].get<Index>();
    if (stored.contains("role"))
      blueprint.outputs.back().role = read_output_role(property_of(stored["role"], "role", source));
  }
  if (root.contains("imported"))
    blueprint.imported = Conventions::read(property_of(root["imported"], "imported", source));
  if (blueprint.outputs.empty() || blueprint.layers.front().type != "input")
    refuse("{} is damaged: its graph lacks an input or an output", source);
  return blueprint;
}

template <class Read>
auto read_document(std::string_view text, const std::string& source, Read read) {
  const auto within_depth = [&](int depth, Document::parse_event_t /*event*/, Document& /*value*/) {
    constexpr int kMostDepth = 32;
    if (depth > kMostDepth) refuse("{} is damaged: its graph is nested too deeply", source);
    return true;
  };
  try {
    return read(Document::parse(text, within_depth));
  } catch (const Document::exception& error) {
    refuse("{} is damaged: its graph cannot be read ({})", source, error.what());
  }
}

}  // namespace

std::string Blueprint::json() const {
  Document root;
  for (const auto& [type, name, table, from, like] : layers) {
    root["layers"].push_back(
        {{"type", type}, {"name", name}, {"keys", document_of(table)}, {"from", from}});
    if (like) root["layers"].back()["like"] = *like;
  }
  for (const auto& [name, layer, size, role] : outputs) {
    root["outputs"].push_back({{"name", name}, {"from", layer}});
    if (size) root["outputs"].back()["size"] = *size;
    if (role != PortRole::none) root["outputs"].back()["role"] = name_of(role, kPortRoleNames);
  }
  if (imported) root["imported"] = document_of(imported->table());
  return root.dump(-1, ' ', false, Document::error_handler_t::replace);
}

Blueprint Blueprint::from_json(std::string_view text, const std::string& source) {
  return read_document(text, source,
                       [&](const Document& root) { return blueprint_in(root, source); });
}

Property property_of_json(std::string_view text, const std::string& source) {
  return read_document(text, source,
                       [&](const Document& root) { return property_of(root, "", source); });
}

}  // namespace covey
