#include "formats/snapshot.hpp"

#include "base/checksum.hpp"
#include "base/image_shape.hpp"
#include "base/text.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

/// Calls `visit(name, field)` for each field that is stored as an attribute of the root.
template <class SnapshotRef, class Visit>
void for_each_attribute(SnapshotRef& snapshot, ImageShape& input, Visit visit) {
  auto& [description, provenance, progress, weights, optimizer] = snapshot;
  visit("model", description.model.text);
  visit("model_name", description.model.name);
  visit("height", input.height);
  visit("width", input.width);
  visit("channels", input.channels);
  visit("settings", provenance.settings);
  visit("train_data", provenance.train_data);
  visit("val_data", provenance.validation_data);
  visit("step", progress.step);
  visit("epoch", progress.epoch);
  visit("epoch_seconds", progress.seconds);
  visit("best_epoch", progress.best_epoch);
  visit("best_val_loss", progress.best_loss);
  const auto visit_tally = [&](const std::string& name, auto& tally) {
    for (const ScoreKind& kind : kScores) {
      visit(fmt::format("{}_{}", name, kind.total_name), tally.totals[kind.index]);
    }
    visit(name + "_samples", tally.samples);
  };
  visit_tally("epoch", progress.current);
  visit_tally("train", progress.train);
  visit_tally("val", progress.validation);
}

/// Fletcher-32 takes a block of zeros for sound, and that is just what a crash can leave.
Index checksum_of(const Snapshot& snapshot) {
  Checksum checksum;
  for (const NamedArrays* arrays : {&snapshot.weights, &snapshot.optimizer}) {
    for (const auto& [name, array] : *arrays) {
      checksum.add(std::span<const char>(name));
      checksum.add(std::span<const float>(array.values));
    }
  }
  return checksum.value();
}

void write_arrays(HighFive::File& file, const std::string& name, const NamedArrays& arrays) {
  const HighFive::Group group = file.createGroup(name);
  for (const auto& [key, array] : arrays) write_array(group, key, array);
}

NamedArrays read_arrays(const HighFive::File& file, const std::string& name) {
  constexpr double kMostValues = 0x1p32;
  if (!file.exist(name)) refuse("{} has no group /{}", file.getName(), name);
  const HighFive::Group group = file.getGroup(name);
  NamedArrays arrays;
  double total = 0;
  for (const std::string& key : group.listObjectNames()) {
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

void check_version(const HighFive::File& file) {
  if (!file.hasAttribute("format_version")) {
    refuse("{} is not a model or checkpoint of Covey's", file.getName());
  }
  const auto version = file.getAttribute("format_version").read<Index>();
  if (version > Snapshot::kFormatVersion) {
    throw NewerFormat(
        fmt::format("{} has format version {}, but this Covey reads up to {}; upgrade it",
                    file.getName(), version, Snapshot::kFormatVersion));
  }
}

Legend read_legend(const HighFive::File& file) {
  const auto labels = file.getDataSet("class_labels").read<std::vector<Index>>();
  const std::vector<std::string> names = read_strings(file.getDataSet("class_names"));
  if (labels.size() != names.size()) {
    refuse("{} is damaged: class_labels and class_names differ in length", file.getName());
  }
  return {{{"class_names", names}}, {{"class_labels", labels}}};
}

Snapshot read_attributes(const HighFive::File& file) {
  check_version(file);
  Snapshot snapshot;
  ImageShape input;
  for_each_attribute(snapshot, input, [&](const std::string& name, auto& value) {
    read_attribute(file, name, value);
  });
  snapshot.description.input = shape_of(input);
  return snapshot;
}

}  // namespace

std::string encode_snapshot(const Snapshot& snapshot) {
  return hdf5_image([&](HighFive::File& file) {
    const HighFive::Group root = file.getGroup("/");
    file.createAttribute("format_version", Snapshot::kFormatVersion);
    file.createAttribute("checksum", checksum_of(snapshot));
    ImageShape input = as_image(snapshot.description.input);
    for_each_attribute(snapshot, input, [&]<class T>(const std::string& name, const T& value) {
      if constexpr (std::is_same_v<T, std::string>) {
        write_text_attribute(root, name, value);
      } else {
        file.createAttribute(name, value);
      }
    });
    const Description& description = snapshot.description;
    if (description.pixel_scale) file.createAttribute("pixel_scale", *description.pixel_scale);
    const Legend legend = description.objective->legend();
    for (const auto& [name, texts] : legend.texts) write_strings(root, name, texts);
    for (const auto& [name, numbers] : legend.numbers) write_integers(root, name, numbers);
    write_arrays(file, "weights", snapshot.weights);
    if (!snapshot.optimizer.empty()) write_arrays(file, "optimizer", snapshot.optimizer);
  });
}

Snapshot read_snapshot(const std::string& path, Check check) {
  return reading_hdf5(path, [&] {
    const HighFive::File file = open_hdf5(path);
    Snapshot snapshot = read_attributes(file);
    Description& description = snapshot.description;
    if (file.hasAttribute("pixel_scale")) {
      description.pixel_scale = file.getAttribute("pixel_scale").read<double>();
    }
    description.objective = stored_objective(read_legend(file));
    snapshot.weights = read_arrays(file, "weights");
    if (file.exist("optimizer")) snapshot.optimizer = read_arrays(file, "optimizer");
    if (check == Check::whole &&
        file.getAttribute("checksum").read<Index>() != checksum_of(snapshot)) {
      refuse("{} is damaged: its contents do not match its checksum", path);
    }
    return snapshot;
  });
}

Shape read_input_shape(const std::string& path) {
  return reading_hdf5(path, [&] { return read_attributes(open_hdf5(path)).description.input; });
}

NamedArrays read_weights_group(const std::string& path) {
  return reading_hdf5(path, [&] { return read_arrays(open_hdf5(path), "weights"); });
}

}  // namespace covey
