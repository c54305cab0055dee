#include "formats/origin.hpp"

#include <cmath>

#include "base/toml.hpp"
#include "formats/onnx_origin.hpp"

namespace covey {
namespace {

/// The options that say which arrays a model has learnt from.
constexpr std::array kNamesOfArrays{"images", "labels"};

}  // namespace

Origin Origin::of(const Description& description, const Provenance& provenance) {
  return {description.model.text,
          description.standardize,
          {description.usual_range(), description.pixel_scale},
          description.task().scaling,
          provenance};
}

Origin Origin::of(Metadata metadata, const std::string& model, const std::string& file) {
  const auto json_at = [&](const std::string& key) {
    return Json::parse_foreign(metadata[key], "the metadata of " + file);
  };
  const auto numbers_at = [&](const std::string& key) {
    std::vector<double> numbers;
    for (const Json& item : json_at(key).items()) numbers.push_back(item.number().value_or(0));
    return numbers;
  };
  Origin origin{.model = model,
                .scale = {.pixel_scale = json_at("pixel_scale").number()},
                .target_scaling = {numbers_at("target_mean"), numbers_at("target_std")}};
  if (json_at("standardize").string() == "sample") origin.standardize = Standardize::sample;
  if (const std::vector range = numbers_at("input_bulk"); range.size() == 2)
    origin.scale.range = {range[0], range[1]};
  for (const double checksum : numbers_at("witnesses"))
    origin.provenance.witnesses.push_back(std::llround(checksum));
  std::ranges::sort(origin.provenance.witnesses);
  for (const char* option : kNamesOfArrays) {
    if (const auto name = json_at(option).string())
      origin.provenance.settings += fmt::format("{} = {}\n", option, toml_quoted(*name));
  }
  return origin;
}

Metadata metadata_of(const Description& description, const Provenance& provenance) {
  constexpr std::size_t kMostWitnesses = 256;
  Metadata metadata = metadata_of(description.task());
  if (description.standardize == Standardize::sample)
    metadata["standardize"] = Json("sample").text();
  if (description.pixel_scale) metadata["pixel_scale"] = Json(*description.pixel_scale).text();
  if (const ValueRange range = description.usual_range())
    metadata["input_bulk"] = Json::array({range.least, range.most}).text();
  const std::span some =
      std::span(provenance.witnesses).first(std::min(kMostWitnesses, provenance.witnesses.size()));
  if (!some.empty()) metadata["witnesses"] = Json::array({some.begin(), some.end()}).text();
  const Property settings = parse_toml(provenance.settings, "the stored settings");
  for (const char* option : kNamesOfArrays) {
    const Property* name = settings.find(option);
    if (name != nullptr && !name->spelling.starts_with('/'))  // which is a file of the user's
      metadata[option] = Json(name->spelling).text();
  }
  return metadata;
}

void broadcast(const Group& group, Origin& origin) {
  group.broadcast(origin.model);
  origin.standardize = group.broadcast_value(origin.standardize);
  origin.scale = group.broadcast_value(origin.scale);
  group.broadcast(origin.target_scaling.mean);
  group.broadcast(origin.target_scaling.deviation);
  broadcast(group, origin.provenance);
}

}  // namespace covey
