#include "data/feeding/manifest.hpp"

#include <array>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace covey {

std::optional<Manifest> Manifest::in(const std::string& path) {
  constexpr std::array<std::string_view, 5> kKinds{"whole", "dataset", "loader", "collated",
                                                   "spooled"};
  constexpr std::size_t kMostBytes = 1 << 20;
  const std::string file = path + "/covey-feed.json";
  if (!exists(file)) return std::nullopt;

  const Json json = Json::parse_foreign(read_file(file, kMostBytes), file);
  Manifest manifest{.folder = path,
                    .kind = Kind(choose(json.text_at("kind").value_or(""), kKinds, file)),
                    .count = json.integer_at("count"),
                    .batch_size = json.integer_at("batch_size").value_or(0),
                    .steps = json.integer_at("steps").value_or(0),
                    .workers = json.integer_at("workers").value_or(0),
                    .is_vouched_for = json.text_at("purpose") != "use"};
  for (const Json& name : json.at("arrays").items())
    manifest.arrays.push_back(name.string().value_or(""));
  return manifest;
}

}  // namespace covey
