#include "formats/input_description.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

template <class List>
void broadcast(const Group& group, std::map<std::string, List>& lists) {
  std::vector<std::string> names;
  names.reserve(lists.size());
  for (const auto& [name, list] : lists) names.push_back(name);
  group.broadcast(names);
  for (const std::string& name : names) group.broadcast(lists[name]);
}

/// Reads the lists of one input.
struct Reader {
  const Bundle& stored;
  const std::string& origin;

  std::optional<Shape> shape(const std::string& key) const {
    if (!stored.integers.contains(key)) return std::nullopt;
    const std::vector<Index>& sides = stored.integers.at(key);
    if (sides.size() > 4) refuse("{} is damaged: {} is no shape", origin, key);
    Shape shape;
    for (const Index side : sides) shape.append(side);
    return shape;
  }

  ValueRange range(const std::string& key) const {
    const std::vector<double> ends = stored.values(key);
    return ends.size() == 2 ? ValueRange{ends[0], ends[1]} : ValueRange{};
  }

  template <class Mode>
  std::optional<Mode> mode(const std::string& key, std::span<const std::string_view> names) const {
    if (!stored.strings.contains(key) || stored.strings.at(key).empty()) return std::nullopt;
    return Mode(choose(stored.strings.at(key).front(), names, key + " in " + origin));
  }
};

}  // namespace

bool InputDescription::takes(const Shape& sample) const {
  return patch ? sample.rank() == shape.rank() && sample.channels() == shape.channels()
               : sample == shape;
}

Bundle InputDescription::stored() const {
  Bundle lists{.numbers = {{"mean", Numbers::list(normalization.mean)},
                           {"std", Numbers::list(normalization.deviation)}},
               .integers = {{"shape", {shape.begin(), shape.end()}}}};
  if (resize) lists.strings["resize"] = {std::string(name_of(*resize, kResizeNames))};
  if (patch) lists.integers["patch"] = {patch->begin(), patch->end()};
  if (pixel_scale) lists.numbers["pixel_scale"] = Numbers::list({*pixel_scale});
  if (fill) lists.numbers["fill"] = Numbers::list({*fill});
  if (space.is_turned)
    lists.numbers["spacing"] = Numbers::list({space.spacing.begin(), space.spacing.end()});
  if (takes_crops) lists.integers["takes_crops"] = {1};
  if (range) lists.numbers["range"] = Numbers::list({range.least, range.most});
  if (bulk) lists.numbers["bulk"] = Numbers::list({bulk.least, bulk.most});
  if (standardize)
    lists.strings["standardize"] = {std::string(name_of(*standardize, kStandardizeNames))};
  return lists;
}

InputDescription InputDescription::from(const Bundle& stored, const std::string& name,
                                        const std::string& origin) {
  const Reader read{stored, origin};
  InputDescription input{.name = name,
                         .shape = read.shape("shape").value_or(Shape{}),
                         .resize = read.mode<Resize>("resize", kResizeNames),
                         .takes_crops = stored.integers.contains("takes_crops"),
                         .patch = read.shape("patch"),
                         .range = read.range("range"),
                         .bulk = read.range("bulk"),
                         .standardize = read.mode<Standardize>("standardize", kStandardizeNames),
                         .normalization = {stored.values("mean"), stored.values("std")}};
  for (const double scale : stored.values("pixel_scale")) input.pixel_scale = scale;
  for (const double fill : stored.values("fill")) input.fill = fill;
  if (const std::vector<double> spacing = stored.values("spacing"); spacing.size() == 3)
    input.space = {true, {spacing[0], spacing[1], spacing[2]}};
  return input;
}

Normalization normalization_of(const Graph& graph, std::size_t input) {
  return read_normalization(graph.input_node(input).attributes, graph.input(input).channels());
}

void broadcast(const Group& group, Bundle& bundle) {
  if (!group.is_chief()) bundle = {};
  broadcast(group, bundle.strings);
  broadcast(group, bundle.integers);
  std::map<std::string, std::vector<double>> lists;
  for (const auto& [name, numbers] : bundle.numbers) lists[name] = numbers.values;
  broadcast(group, lists);
  for (const auto& [name, list] : lists) bundle.numbers[name] = Numbers::list(list);
}

}  // namespace covey
