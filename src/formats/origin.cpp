#include "formats/origin.hpp"

#include <cmath>

#include "formats/onnx_origin.hpp"

namespace covey {

Origin Origin::of(const Description& description, const Provenance& provenance) {
  return {description.model.text,
          description.standardize,
          {description.range, description.pixel_scale},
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
  if (const std::vector range = numbers_at("input_range"); range.size() == 2)
    origin.scale.range = {range[0], range[1]};
  for (const double checksum : numbers_at("witnesses"))
    origin.provenance.witnesses.push_back(std::llround(checksum));
  std::ranges::sort(origin.provenance.witnesses);
  return origin;
}

Metadata metadata_of(const Description& description, const Provenance& provenance) {
  constexpr std::size_t kMostWitnesses = 256;
  Metadata metadata = metadata_of(description.task());
  if (description.standardize == Standardize::sample)
    metadata["standardize"] = Json("sample").text();
  if (description.pixel_scale) metadata["pixel_scale"] = Json(*description.pixel_scale).text();
  if (const ValueRange& range = description.range)
    metadata["input_range"] = Json::array({range.least, range.most}).text();
  const std::span some =
      std::span(provenance.witnesses).first(std::min(kMostWitnesses, provenance.witnesses.size()));
  if (!some.empty()) metadata["witnesses"] = Json::array({some.begin(), some.end()}).text();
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
