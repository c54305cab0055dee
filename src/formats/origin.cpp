#include "formats/origin.hpp"

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "base/toml.hpp"
#include "formats/export.hpp"
#include "formats/onnx_origin.hpp"
#include "objective/scorecard.hpp"

namespace covey {
namespace {

/// The options that say which arrays a model has learnt from.
constexpr std::array kNamesOfArrays{"images", "labels"};

std::string prefix_of(const std::string& name) { return name.empty() ? "" : name + '/'; }

std::string key_of(const Description& model, std::size_t input) {
  return model.inputs.size() > 1 ? model.inputs[input].name : "";
}

/// The values of an export's metadata.
struct Reader {
  const Metadata& metadata;
  const std::string& file;

  Json at(const std::string& key) const {
    return metadata.contains(key) ? Json::parse_foreign(metadata.at(key), "the metadata of " + file)
                                  : Json();
  }
  std::vector<double> numbers(const std::string& key) const {
    std::vector<double> all;
    for (const Json& item : at(key).items()) all.push_back(item.number().value_or(0));
    return all;
  }
  std::vector<std::string> ports(const std::string& key) const {
    const std::vector<std::string> names = texts_in(at(key));
    return names.empty() ? std::vector<std::string>(1) : names;
  }

  InputDescription input(const std::string& prefix) const {
    InputDescription input{.pixel_scale = at(prefix + "pixel_scale").number()};
    if (at(prefix + "standardize").string() == "sample") input.standardize = Standardize::sample;
    if (const std::vector range = numbers(prefix + "input_bulk"); range.size() == 2)
      input.bulk = {range[0], range[1]};
    input.fill = at(prefix + "fill").number();
    if (const std::vector spacing = numbers(prefix + "spacing"); spacing.size() == 3)
      input.space = {true, {spacing[0], spacing[1], spacing[2]}};
    if (metadata.contains(kModelKey))
      input.normalization = {numbers(prefix + "mean"), numbers(prefix + "std")};
    return input;
  }
};

void add_input(const InputDescription& input, const std::string& prefix, Metadata& metadata) {
  if (input.standardize == Standardize::sample)
    metadata[prefix + "standardize"] = Json("sample").text();
  if (input.pixel_scale) metadata[prefix + "pixel_scale"] = Json(*input.pixel_scale).text();
  if (input.fill) metadata[prefix + "fill"] = Json(*input.fill).text();
  if (input.space.is_turned) metadata[prefix + "spacing"] = json_of_all(input.space.spacing).text();
  if (const ValueRange range = input.usual_range())
    metadata[prefix + "input_bulk"] = Json::array({range.least, range.most}).text();
}

template <class Value>
std::vector<std::string> shared_keys(const Group& group, const std::map<std::string, Value>& all) {
  std::vector<std::string> keys;
  keys.reserve(all.size());
  for (const auto& [key, value] : all) keys.push_back(key);
  group.broadcast(keys);
  return keys;
}

}  // namespace

Origin Origin::of(const Description& description, const Provenance& provenance) {
  Origin origin{.provenance = provenance};
  for (std::size_t i = 0; i < description.inputs.size(); ++i)
    origin.inputs[key_of(description, i)] = description.inputs[i];
  for (const Outputs::Trained& output : description.outputs.trained()) {
    const Task& task = output.task();
    origin.outputs[output.name] = {
        is_of_values(task.loss) ? std::vector<std::string>() : task.classes.names, task.scaling};
  }
  return origin;
}

Origin Origin::of(const Metadata& metadata, const std::string& file) {
  const Reader read{metadata, file};
  Origin origin;
  for (const std::string& name : read.ports("inputs"))
    origin.inputs[name] = read.input(prefix_of(name));
  for (const std::string& name : read.ports("outputs")) {
    const std::string prefix = prefix_of(name);
    origin.outputs[name] = {
        texts_in(read.at(prefix + "class_names")),
        {read.numbers(prefix + "target_mean"), read.numbers(prefix + "target_std")}};
  }
  for (const double checksum : read.numbers("witnesses"))
    origin.provenance.witnesses.push_back(std::llround(checksum));
  std::ranges::sort(origin.provenance.witnesses);
  for (const char* option : kNamesOfArrays) {
    if (const auto name = read.at(option).string())
      origin.provenance.settings += fmt::format("{} = {}\n", option, toml_quoted(*name));
  }
  return origin;
}

// A backbone that was trained alone may become the leading branch of a larger model.
InputDescription Origin::input(const Description& model, std::size_t which) const {
  auto found = inputs.find(key_of(model, which));
  if (found == inputs.end() && which == model.leading()) found = inputs.find("");
  if (found == inputs.end()) return {};
  InputDescription known = found->second;
  const auto& [mean, deviation] = known.normalization;
  if (std::ssize(mean) != model.inputs[which].shape.channels() || deviation.size() != mean.size())
    known.normalization = {};
  return known;
}

Origin::Output Origin::output(const Outputs::Trained& which) const {
  return outputs.contains(which.name) ? outputs.at(which.name) : Output();
}

Metadata metadata_of(const Description& description, const Provenance& provenance) {
  constexpr std::size_t kMostWitnesses = 256;
  Metadata metadata;
  std::vector<std::string> inputs;
  for (std::size_t i = 0; i < description.inputs.size(); ++i)
    add_input(description.inputs[i], prefix_of(inputs.emplace_back(key_of(description, i))),
              metadata);
  for (const Outputs::Trained& output : description.outputs.trained()) {
    for (const auto& [key, value] : metadata_of(output.task()))
      metadata[output.prefix("/") + key] = value;
  }
  if (inputs.size() > 1) metadata["inputs"] = json_of_all(inputs).text();
  if (description.outputs.are_several())
    metadata["outputs"] = json_of_all(description.outputs.names()).text();

  const std::span some =
      std::span(provenance.witnesses).first(std::min(kMostWitnesses, provenance.witnesses.size()));
  if (!some.empty()) metadata["witnesses"] = json_of_all(some).text();
  const Property settings = parse_toml(provenance.settings, "the stored settings");
  for (const char* option : kNamesOfArrays) {
    const Property* name = settings.find(option);
    if (name != nullptr && !name->spelling.starts_with('/') &&
        name->spelling.find(",/") == std::string::npos)  // which are files of the user's
      metadata[option] = Json(name->spelling).text();
  }
  return metadata;
}

void broadcast(const Group& group, Origin& origin) {
  for (const std::string& name : shared_keys(group, origin.inputs)) {
    Bundle stored = origin.inputs[name].stored();
    broadcast(group, stored);
    origin.inputs[name] = InputDescription::from(stored, name, "the starting weights");
  }
  for (const std::string& name : shared_keys(group, origin.outputs)) {
    auto& [class_names, scaling] = origin.outputs[name];
    group.broadcast(class_names);
    group.broadcast(scaling.mean);
    group.broadcast(scaling.deviation);
  }
  broadcast(group, origin.provenance);
}

}  // namespace covey
