#include "formats/snapshot.hpp"

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "formats/imported_model.hpp"
#include "formats/onnx_origin.hpp"
#include "formats/origin.hpp"
#include "hdf5/bundle_sets.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

constexpr std::array kImageSides{"height", "width", "channels"};

/// Calls `visit(name, field)` for each field that all versions store as an attribute of the root.
template <class SnapshotRef, class Visit>
void for_each_attribute(SnapshotRef& snapshot, Visit visit) {
  auto& [description, provenance, progress, weights, optimizer] = snapshot;
  visit("model", description.model.text);
  visit("model_name", description.model.name);
  visit("settings", provenance.settings);
  visit("train_data", provenance.train_data);
  visit("val_data", provenance.validation_data);
  visit("step", progress.step);
  visit("epoch", progress.epoch);
  visit("epoch_seconds", progress.seconds);
  visit("best_epoch", progress.best_epoch);
  visit("best_val_loss", progress.best_loss);
  for (const auto& [name, tally] :
       {std::pair("epoch", &progress.current), {"train", &progress.train}}) {
    visit(fmt::format("{}_loss_sum", name), tally->terms);
    visit(fmt::format("{}_correct", name), tally->correct);
    visit(fmt::format("{}_samples", name), tally->samples);
  }
}

/// Likewise for those that came with version 2.
template <class SnapshotRef, class Visit>
void for_each_newer_attribute(SnapshotRef& snapshot, Visit visit) {
  auto& progress = snapshot.progress;
  visit("val_name", snapshot.provenance.validation_name);
  visit("best_score", progress.best_score);
  visit("plateau_least_badness", progress.plateau.least_badness);
  visit("plateau_idle_epochs", progress.plateau.idle_epochs);
  visit("plateau_cuts", progress.plateau.cuts);
  for (const auto& [name, tally] :
       {std::pair("epoch", &progress.current), {"train", &progress.train}}) {
    visit(fmt::format("{}_loss_weight", name), tally->weight);
    visit(fmt::format("{}_dice_sum", name), tally->dice);
    visit(fmt::format("{}_judged", name), tally->judged);
  }
}

/// Likewise for the texts that are stored only if they are not empty.
template <class ProvenanceRef, class Visit>
void for_each_optional_text(ProvenanceRef& provenance, Visit visit) {
  visit("trial", provenance.trial);
  visit("train_digest", provenance.train_digest);
  visit("val_digest", provenance.validation_digest);
  visit("start", provenance.start);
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

template <class T>
void read_attribute(const HighFive::File& file, const std::string& name, T& value) {
  file.getAttribute(name).read(value);
  if constexpr (std::is_same_v<T, std::string>) value = unpadded(value);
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

/// Version 1 had only classifiers of images, in whose loss each sample weighed the same.
void migrate_version_1(const HighFive::File& file, Snapshot& snapshot) {
  const auto number = [&](const char* name) { return file.getAttribute(name).read<double>(); };
  for (const char* side : kImageSides)
    snapshot.description.input.append(file.getAttribute(side).read<Index>());
  Progress& progress = snapshot.progress;
  for (Tally* tally : {&progress.current, &progress.train})
    tally->weight = tally->judged = tally->samples;
  progress.validation[kLoss] = number("val_loss_sum") / number("val_samples");
  progress.validation[kAccuracy] = number("val_correct") / number("val_samples");
  progress.best_score = progress.best_loss;
}

Shape read_shape(const HighFive::File& file, const std::string& name) {
  const auto sides = file.getAttribute(name).read<std::vector<Index>>();
  if (sides.size() < 2 || sides.size() > 4)
    refuse("{} is damaged: {} is no shape", file.getName(), name);
  Shape shape;
  for (const Index side : sides) shape.append(side);
  return shape;
}

void read_input(const HighFive::File& file, Description& description) {
  description.input = read_shape(file, "input_shape");
  if (file.hasAttribute("patch_shape")) description.patch = read_shape(file, "patch_shape");
  std::string mode;
  for (const auto& [name, range] :
       {std::pair("input_range", &description.range), {"input_bulk", &description.bulk}}) {
    if (!file.hasAttribute(name)) continue;
    const auto [least, most] = file.getAttribute(name).read<std::array<double, 2>>();
    *range = {least, most};
  }
  if (file.hasAttribute("resize")) {
    read_attribute(file, "resize", mode);
    description.resize = Resize(choose(mode, kResizeNames, "resize in " + file.getName()));
  }
  if (!file.hasAttribute("standardize")) return;
  read_attribute(file, "standardize", mode);
  description.standardize =
      Standardize(choose(mode, kStandardizeNames, "standardize in " + file.getName()));
}

void write_input(HighFive::File& file, const Description& description) {
  const auto& [model, input, objective, pixel_scale, patch, standardize, resize, range, bulk] =
      description;
  file.createAttribute("input_shape", std::vector(input.begin(), input.end()));
  for (int axis = 0; input.rank() == 3 && axis < 3; ++axis)
    file.createAttribute(kImageSides[axis], input[axis]);
  if (pixel_scale) file.createAttribute("pixel_scale", *pixel_scale);
  if (patch) file.createAttribute("patch_shape", std::vector(patch->begin(), patch->end()));
  if (range) file.createAttribute("input_range", std::array{range.least, range.most});
  if (bulk) file.createAttribute("input_bulk", std::array{bulk.least, bulk.most});
  if (resize)
    write_text_attribute(file.getGroup("/"), "resize", std::string(name_of(*resize, kResizeNames)));
  if (standardize) {
    write_text_attribute(file.getGroup("/"), "standardize",
                         std::string(name_of(*standardize, kStandardizeNames)));
  }
}

void read_optional_provenance(const HighFive::File& file, Provenance& provenance) {
  const auto read = [&](const std::string& name, auto& value) {
    if (file.hasAttribute(name)) read_attribute(file, name, value);
  };
  for_each_optional_text(provenance, read);
  read("witnesses", provenance.witnesses);
  read("group_witnesses", provenance.group_witnesses);
  Index edition = 1;
  read("edition", edition);
  provenance.edition = Edition(edition);
}

Snapshot heading_in(const HighFive::File& file) {
  const Index version = checked_version(file);
  const auto read = [&](const std::string& name, auto& value) {
    read_attribute(file, name, value);
  };
  Snapshot snapshot;
  for_each_attribute(snapshot, read);
  snapshot.progress.validation.samples =
      std::llround(file.getAttribute("val_samples").read<double>());
  if (version == 1) {
    migrate_version_1(file, snapshot);
  } else {
    for_each_newer_attribute(snapshot, read);
    for (const ScoreKind& kind : kScores) {  // of which later releases have more
      if (file.hasAttribute(kind.key("val_")))
        read(kind.key("val_"), snapshot.progress.validation[kind]);
    }
    read_input(file, snapshot.description);
  }
  if (file.hasAttribute("original")) {  // which may hold any bytes
    const auto bytes = file.getAttribute("original").read<std::vector<std::uint8_t>>();
    snapshot.description.model.original.assign(bytes.begin(), bytes.end());
  }
  read_optional_provenance(file, snapshot.provenance);
  if (file.hasAttribute("pixel_scale"))
    read("pixel_scale", snapshot.description.pixel_scale.emplace());
  snapshot.description.objective =
      make_objective(Task::from_legend(read_data_sets(file), file.getName()));
  return snapshot;
}

}  // namespace

Fingerprint Fingerprint::of(const NamedArrays& weights) {
  Checksum checksum;
  add_to(checksum, weights);
  return {checksum.value()};
}

std::string Fingerprint::text() const { return fmt::format("{:08x}", checksum); }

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
    const HighFive::Group root = file.getGroup("/");
    const auto write = [&]<class T>(const std::string& name, const T& value) {
      if constexpr (std::is_same_v<T, std::string>) {
        write_text_attribute(root, name, value);
      } else {
        file.createAttribute(name, value);
      }
    };
    write("format_version", Snapshot::kFormatVersion);
    write("checksum", checksum_of(snapshot));
    for_each_attribute(snapshot, write);
    for_each_newer_attribute(snapshot, write);
    for (const ScoreKind& kind : kScores)
      write(kind.key("val_"), snapshot.progress.validation[kind]);
    const Scores& validation = snapshot.progress.validation;  // scripts may read its sums
    write("val_samples", static_cast<double>(validation.samples));
    write("val_loss_sum", validation[kLoss] * static_cast<double>(validation.samples));
    write("val_correct",
          std::round(validation[kAccuracy] * static_cast<double>(validation.samples)));
    write_input(file, snapshot.description);
    const Provenance& provenance = snapshot.provenance;
    for_each_optional_text(provenance, [&](const char* name, const std::string& text) {
      if (!text.empty()) write(name, text);
    });
    if (!provenance.witnesses.empty()) write("witnesses", provenance.witnesses);
    if (!provenance.group_witnesses.empty()) write("group_witnesses", provenance.group_witnesses);
    write("edition", static_cast<Index>(provenance.edition));
    if (const std::string& original = snapshot.description.model.original; !original.empty())
      write("original", std::vector<std::uint8_t>(original.begin(), original.end()));
    write(kAttributesChecksum, checksum_of_attributes(file));
    write_data_sets(root, snapshot.description.task().legend());
    write_arrays(file, "weights", snapshot.weights);
    if (!snapshot.optimizer.empty()) write_arrays(file, "optimizer", snapshot.optimizer);
  });
}

Snapshot read_snapshot(const std::string& path, Check check) {
  return reading_hdf5(path, [&] {
    const HighFive::File file = open_hdf5(path);
    Snapshot snapshot = heading_in(file);
    snapshot.weights = read_arrays(file, "weights");
    if (file.exist("optimizer")) snapshot.optimizer = read_arrays(file, "optimizer");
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
  const Origin origin = Origin::of(OnnxOrigin::of(model.file).metadata, "", path);
  description.bulk = origin.scale.range;
  return {.description = description,
          .provenance = origin.provenance,
          .weights = std::move(model.weights)};
}

Snapshot read_heading(const std::string& path) {
  return reading_hdf5(path, [&] { return heading_in(open_hdf5(path)); });
}

std::vector<std::string> read_class_names(const std::string& path) {
  return reading_hdf5(path, [&] { return read_data_sets(open_hdf5(path)).strings["class_names"]; });
}

NamedArrays read_weights_group(const std::string& path) {
  return reading_hdf5(path, [&] { return read_arrays(open_hdf5(path), "weights"); });
}

}  // namespace covey
