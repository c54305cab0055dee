#include "formats/snapshot.hpp"

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "formats/imported_model.hpp"
#include "formats/migration.hpp"
#include "formats/model_tasks.hpp"
#include "formats/onnx_origin.hpp"
#include "formats/origin.hpp"
#include "hdf5/bundle_sets.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

/// Calls `visit(name, text)` for those that are always stored.
template <class ModelRef, class ProvenanceRef, class Visit>
void for_each_text(ModelRef& model, ProvenanceRef& provenance, Visit visit) {
  visit("model", model.source);
  visit("model_name", model.name);
  visit("settings", provenance.settings);
  visit("train_data", provenance.train_data);
  visit("val_data", provenance.validation_data);
  visit("val_name", provenance.validation_name);
}

/// Likewise for the texts that are stored only if they are not empty.
template <class ProvenanceRef, class Visit>
void for_each_optional_text(ProvenanceRef& provenance, Visit visit) {
  visit("trial", provenance.trial);
  visit("train_digest", provenance.train_digest);
  visit("val_digest", provenance.validation_digest);
  visit("start", provenance.start);
  visit("optimizer_digest", provenance.optimizer_digest);
}

void add_to(Checksum& checksum, const NamedArrays& arrays) {
  for (const auto& [name, array] : arrays) {
    checksum.add(std::span<const char>(name));
    checksum.add(std::span<const float>(array.values));
  }
}

/// Fletcher-32 takes a block of zeros for sound, and that is just what a crash can leave.
Index checksum_of(const Snapshot& snapshot) {
  Checksum checksum;
  add_to(checksum, snapshot.weights);
  add_to(checksum, snapshot.optimizer);
  if (!snapshot.script_state.empty()) checksum.add(std::span<const char>(snapshot.script_state));
  return checksum.value();
}

constexpr const char* kAttributesChecksum = "attributes_checksum";

/// Of the numbers among the root's attributes, such as the step. Earlier releases stored none.
Index checksum_of_attributes(const HighFive::File& file) {
  Checksum checksum;
  for (const std::string& name : file.listAttributeNames()) {
    const HighFive::Attribute attribute = file.getAttribute(name);
    if (name == kAttributesChecksum ||
        attribute.getDataType().getClass() == HighFive::DataTypeClass::String)
      continue;
    std::vector<double> numbers(attribute.getSpace().getElementCount());
    attribute.read_raw(numbers.data());
    checksum.add<double>(numbers);
  }
  return checksum.value();
}

bool matches_checksums(const HighFive::File& file, const Snapshot& snapshot) {
  return file.getAttribute("checksum").read<Index>() == checksum_of(snapshot) &&
         (!file.hasAttribute(kAttributesChecksum) ||
          file.getAttribute(kAttributesChecksum).read<Index>() == checksum_of_attributes(file));
}

void write_arrays(HighFive::File& file, const std::string& name, const NamedArrays& arrays) {
  const HighFive::Group group = file.createGroup(name);
  for (const auto& [key, array] : arrays) write_array(group, key, array);
}

/// The paths of the data sets below a group, since a name with slashes has made groups within it.
void list_arrays(const HighFive::Group& group, const std::string& prefix,
                 std::vector<std::string>& paths) {
  constexpr std::size_t kMostPaths = 1 << 16, kLongestPath = 1 << 12;  // links can make loops
  for (const std::string& key : group.listObjectNames()) {
    if (paths.size() > kMostPaths || prefix.size() > kLongestPath)
      refuse("{}: {} holds more than any model", group.getFile().getName(), prefix);
    if (group.getObjectType(key) == HighFive::ObjectType::Group) {
      list_arrays(group.getGroup(key), prefix + key + '/', paths);
    } else {
      paths.push_back(prefix + key);
    }
  }
}

NamedArrays read_arrays(const HighFive::File& file, const std::string& name) {
  constexpr double kMostValues = 0x1p32;
  if (!file.exist(name)) refuse("{} has no group /{}", file.getName(), name);
  const HighFive::Group group = file.getGroup(name);
  std::vector<std::string> keys;
  list_arrays(group, "", keys);
  NamedArrays arrays;
  double total = 0;
  for (const std::string& key : keys) {
    const HighFive::DataSet dataset = group.getDataSet(key);
    total += static_cast<double>(dataset.getElementCount());
    if (total > kMostValues) refuse("{}: /{} is larger than any model", file.getName(), name);
    Array& array = arrays[key];
    array = {dataset.getDimensions(), std::vector<float>(dataset.getElementCount())};
    dataset.read_raw(array.values.data());
  }
  return arrays;
}

constexpr const char* kScriptState = "script/state";

void write_script_state(HighFive::File& file, const std::string& state) {
  if (state.empty()) return;
  HighFive::DataSetCreateProps properties;
  properties.add(Timeless{});
  file.createDataSet<std::uint8_t>(kScriptState, HighFive::DataSpace{state.size()}, properties)
      .write_raw(reinterpret_cast<const std::uint8_t*>(state.data()));
}

std::string read_script_state(const HighFive::File& file) {
  if (!file.exist(kScriptState)) return "";
  const HighFive::DataSet bytes = file.getDataSet(kScriptState);
  if (bytes.getElementCount() > file.getFileSize())
    refuse("{}: /{} is larger than the file", file.getName(), kScriptState);
  std::string state(bytes.getElementCount(), '\0');
  bytes.read_raw(reinterpret_cast<std::uint8_t*>(state.data()));
  return state;
}

constexpr const char* kOriginal = "original";  // which may hold any bytes

/// Those of other types are passed over, since users may add their own.
Attributes read_attributes(const HighFive::File& file) {
  using HighFive::DataTypeClass;
  Attributes all{file.getName()};
  for (const std::string& name : file.listAttributeNames()) {
    const HighFive::Attribute attribute = file.getAttribute(name);
    const DataTypeClass type = attribute.getDataType().getClass();
    const std::size_t count = attribute.getSpace().getElementCount();
    if (name == kOriginal || count == 0) continue;
    if (type == DataTypeClass::String && count == 1) {
      const auto padded = attribute.read<std::string>();
      all.set(name, unpadded(padded));
    } else if (type == DataTypeClass::Integer) {
      attribute.read_raw((all.lists.integers[name] = std::vector<Index>(count)).data());
    } else if (type == DataTypeClass::Float) {
      attribute.read_raw(
          (all.lists.numbers[name] = Numbers::list(std::vector<double>(count))).values.data());
    }
  }
  return all;
}

void write_attributes(HighFive::File& file, const Attributes& all) {
  for (const auto& [name, texts] : all.lists.strings)
    write_text_attribute(file.getGroup("/"), name, texts.front());
  for (const auto& [name, numbers] : all.lists.numbers)
    file.createAttribute(name, numbers.values.front());
  for (const auto& [name, integers] : all.lists.integers) {
    if (name.ends_with("witnesses")) {
      file.createAttribute(name, Witnesses(integers.begin(), integers.end()));
    } else {
      file.createAttribute(name, integers.front());
    }
  }
}

/// Those at the root, and those of each input and output.
Bundle read_lists(const HighFive::File& file) {
  Bundle all = read_data_sets(file.getGroup("/"));
  for (const char* ports : {"inputs", "outputs"}) {
    if (!file.exist(ports)) continue;
    const HighFive::Group group = file.getGroup(ports);
    for (const std::string& name : group.listObjectNames())
      all.add(fmt::format("{}/{}/", ports, name), read_data_sets(group.getGroup(name)));
  }
  return all;
}

Index checked_version(const HighFive::File& file) {
  if (!file.hasAttribute("format_version")) {
    refuse("{} is not a model or checkpoint of Covey's", file.getName());
  }
  const auto version = file.getAttribute("format_version").read<Index>();
  if (version > Snapshot::kFormatVersion) {
    throw NewerFormat(
        fmt::format("{} has format version {}, but this Covey reads up to {}; upgrade it",
                    file.getName(), version, Snapshot::kFormatVersion));
  }
  return version;
}

Attributes attributes_of(const Snapshot& snapshot) {
  const Provenance& provenance = snapshot.provenance;
  Attributes all;
  all.set("format_version", Snapshot::kFormatVersion);
  all.set("graph", blueprint_of(snapshot.description.model).json());
  all.set("checksum", checksum_of(snapshot));
  all.set("edition", static_cast<Index>(provenance.edition));
  for_each_text(snapshot.description.model, provenance,
                [&](const char* name, const std::string& text) { all.set(name, text); });
  const auto set_any = [&](const char* name, const auto& value) {
    if (!value.empty()) all.set(name, value);
  };
  for_each_optional_text(provenance, set_any);
  set_any("witnesses", provenance.witnesses);
  set_any("group_witnesses", provenance.group_witnesses);
  store(snapshot.progress, snapshot.description.outputs, all);
  return all;
}

Snapshot heading_in(const HighFive::File& file) {
  const Index version = checked_version(file);
  Attributes attributes = read_attributes(file);
  Bundle lists = read_lists(file);
  migrate(version, attributes, lists);

  ModelFile model;
  Provenance provenance;
  for_each_text(model, provenance,
                [&](const char* name, std::string& text) { attributes.get(name, text); });
  const auto get_any = [&](const char* name, auto& value) {
    if (attributes.has(name)) attributes.get(name, value);
  };
  for_each_optional_text(provenance, get_any);
  std::string graph;
  get_any("graph", graph);
  if (!graph.empty())
    model.blueprint = std::make_shared<Blueprint>(Blueprint::from_json(graph, file.getName()));
  get_any("witnesses", provenance.witnesses);
  get_any("group_witnesses", provenance.group_witnesses);
  Index edition = 0;
  attributes.get("edition", edition);
  provenance.edition = Edition(edition);
  if (file.hasAttribute(kOriginal)) {
    const auto bytes = file.getAttribute(kOriginal).read<std::vector<std::uint8_t>>();
    model.original.assign(bytes.begin(), bytes.end());
  }

  const Description description = Description::from(model, lists, file.getName());
  return {description, provenance, progress_in(attributes, description.outputs)};
}

}  // namespace

std::string Snapshot::origin(const std::string& path) const {
  return description.model.has_weights ? path : fmt::format("{}, at step {}", path, progress.step);
}

void broadcast(const Group& group, Provenance& provenance) {
  for (std::string* text : {&provenance.settings, &provenance.train_data,
                            &provenance.validation_data, &provenance.validation_name})
    group.broadcast(*text);
  for_each_optional_text(provenance,
                         [&](const char* /*name*/, std::string& text) { group.broadcast(text); });
  group.broadcast(provenance.witnesses);
  group.broadcast(provenance.group_witnesses);
  provenance.edition = group.broadcast_value(provenance.edition);
}

std::string encode_snapshot(const Snapshot& snapshot) {
  return hdf5_image([&](HighFive::File& file) {
    write_attributes(file, attributes_of(snapshot));
    if (const std::string& original = snapshot.description.model.original; !original.empty())
      file.createAttribute(kOriginal, std::vector<std::uint8_t>(original.begin(), original.end()));
    file.createAttribute(kAttributesChecksum, checksum_of_attributes(file));

    write_data_sets(file.getGroup("/"), snapshot.description.stored());
    write_arrays(file, "weights", snapshot.weights);
    if (!snapshot.optimizer.empty()) write_arrays(file, "optimizer", snapshot.optimizer);
    write_script_state(file, snapshot.script_state);
  });
}

Snapshot read_snapshot(const std::string& path, Check check) {
  return reading_hdf5(path, [&] {
    const HighFive::File file = open_hdf5(path);
    Snapshot snapshot = heading_in(file);
    snapshot.weights = read_arrays(file, "weights");
    if (file.exist("optimizer")) snapshot.optimizer = read_arrays(file, "optimizer");
    snapshot.script_state = read_script_state(file);
    if (check == Check::whole && !matches_checksums(file, snapshot)) {
      refuse("{} is damaged: its contents do not match its checksum", path);
    }
    return snapshot;
  });
}

Snapshot read_trained_model(const std::string& path) {
  if (!is_importable(path)) return read_snapshot(path, Check::arrays);
  ImportedModel model = import_model(path);
  Description description = assumed_description(model.file);
  const Origin origin = Origin::of(OnnxOrigin::of(model.file).metadata, path);
  for (std::size_t i = 0; InputDescription& input : description.inputs) {
    const InputDescription known = origin.input(description, i++);
    input.bulk = known.bulk;
    input.fill = known.fill;
    input.space = known.space;
  }
  return {.description = description,
          .provenance = origin.provenance,
          .weights = std::move(model.weights)};
}

Snapshot read_heading(const std::string& path) {
  return reading_hdf5(path, [&] { return heading_in(open_hdf5(path)); });
}

NamedArrays read_weights_group(const std::string& path) {
  return reading_hdf5(path, [&] { return read_arrays(open_hdf5(path), "weights"); });
}

}  // namespace covey
