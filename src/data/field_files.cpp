#include "data/field_files.hpp"

#include <fmt/ranges.h>
#include <set>

#include "base/error.hpp"
#include "base/leading_input.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/feeding/feed.hpp"
#include "data/label_file.hpp"
#include "data/name_lists.hpp"
#include "data/source.hpp"

namespace covey {
namespace {

using Names = std::vector<std::string>;

/// A name for each port, which is empty where the list is. The only port gets all of it.
Names one_each(const std::string& list, const Names& ports, const char* option, const char* noun) {
  if (ports.size() == 1 || list.empty()) return Names(ports.size(), list);
  Names names = names_in(list);
  if (names.size() == ports.size()) return names;
  throw AgreedError(Status::usage,
                    fmt::format("--{} names {}, but the model has the {} {}{}", option,
                                counted(std::ssize(names), "array"), noun, fmt::join(ports, ", "),
                                std::string_view(noun) == "outputs"
                                    ? "; an empty name, as in a,,c, leaves one out"
                                    : ""));
}

/// The same for a list that a run has stored, which may be of another model.
std::string item_of(const std::string& list, std::size_t which, std::size_t count) {
  if (count == 1) return list;
  const Names names = names_in(list);
  return names.size() == count ? names[which] : "";
}

/// The options with which each pair of an input and an output is read.
class Pairing {
 public:
  Pairing(const ReadOptions& options, const std::vector<FieldFiles::Input>& inputs,
          const Names& outputs)
      : options_(options),
        inputs_(inputs),
        outputs_(outputs),
        labels_(one_each(options.labels, outputs, "labels", "outputs")) {
    Names ports;
    for (const FieldFiles::Input& input : inputs) ports.push_back(input.name);
    images_ = one_each(options.images, ports, "images", "inputs");
    if (!options.pixel_scales.empty() && options.pixel_scales.size() != ports.size()) {
      throw AgreedError(
          Status::usage,
          fmt::format("--pixel-scale has {} entries, but the model has {}",
                      options.pixel_scales.size(), counted(std::ssize(ports), "input")));
    }
    while (first_output_ < outputs.size() && !is_read(first_output_)) ++first_output_;
    if (first_output_ == outputs.size())
      throw AgreedError(Status::usage, "--labels has only empty names");
  }

  bool is_read(std::size_t output) const {
    return options_.labels.empty() || !labels_[output].empty();
  }
  std::size_t first_output() const { return first_output_; }

  ModelClues clues(std::size_t input) const {
    ModelClues clues = inputs_[input].clues;
    clues.has_more_inputs = inputs_.size() > 1;
    return clues;
  }

  ReadOptions options(std::size_t input, std::size_t output) const {
    const FieldFiles::Input& own = inputs_[input];
    ReadOptions options = options_;
    options.images = images_[input];
    options.labels = labels_[output];
    options.as_trained.images = item_of(options_.as_trained.images, input, inputs_.size());
    options.as_trained.labels = item_of(options_.as_trained.labels, output, outputs_.size());
    options.ports = {own.name, outputs_[output], inputs_.size() > 1, outputs_.size() > 1};
    // The usual names stand for any arrays.
    if (inputs_.size() == 1 && own.name == "input") options.ports.input.clear();
    if (outputs_.size() == 1 && outputs_.front() == "output") options.ports.output.clear();
    options.pixel_scale = options_.scale_of(input) ? options_.scale_of(input) : own.pixel_scale;
    options.pixel_scales.clear();
    if (!options.resize && !options.size.empty()) options.resize = own.resize;
    if (!options.fill) options.fill = own.fill;
    return options;
  }

 private:
  const ReadOptions& options_;
  const std::vector<FieldFiles::Input>& inputs_;
  const Names& outputs_;
  Names labels_, images_;
  std::size_t first_output_ = 0;
};

std::optional<Manifest> manifest_of(const std::string& path, const ReadOptions& options) {
  std::optional<Manifest> manifest = Manifest::in(path);
  if (manifest && options.feeding.python.empty())
    refuse("{} holds only a sample of data that a Python script feeds; run that script", path);
  return manifest;
}

/// Adds those that it lacks.
void append(Names& to, const Names& more) {
  std::set<std::string> known(to.begin(), to.end());
  std::ranges::copy_if(more, std::back_inserter(to),
                       [&](const std::string& text) { return known.insert(text).second; });
}

/// Gives the leading input what there is to say of the targets in `file`, and returns their review.
Review take_note(const DataFile& file, const std::string& split, Dataset& lead) {
  const Dataset said = file.outline(split, {}, true);
  append(lead.doubts, said.doubts);
  append(lead.sources, said.sources);
  return file.review_of_numbers(split);
}

}  // namespace

FieldFiles::FieldFiles(const Group& group, const std::string& path, const ReadOptions& options,
                       const std::vector<Input>& inputs, std::vector<std::string> outputs)
    : group_(group), options_(options), ports_(inputs), output_names_(std::move(outputs)) {
  if (output_names_.empty()) output_names_ = {"output"};  // whose labels are never read
  if (options.arrays.empty()) group.agree([&] { manifest_ = manifest_of(path, options); });
  if (manifest_) options_.feeding.count = manifest_->count;
  const Pairing pairing(options_, inputs, output_names_);
  const auto open = [&](std::size_t input, std::size_t output) {
    return std::make_shared<DataFile>(group, path, pairing.options(input, output),
                                      pairing.clues(input));
  };
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    inputs_.push_back(open(input, pairing.first_output()));
    if (input < options.pixel_scales.size() && options.pixel_scales[input].value_or(1) != 1 &&
        inputs_.back()->pixel_scale() != options.pixel_scales[input])
      throw AgreedError(Status::usage, fmt::format("--pixel-scale does not apply to the table {}",
                                                   inputs[input].name));
    if (inputs.size() == 1 || !inputs_.back()->opened().is_of_files()) continue;
    throw AgreedError(
        Status::usage,
        fmt::format("the model has {} inputs, so it needs arrays, not the image files of {}",
                    inputs.size(), path));
  }
  if (inputs.size() > 1)
    leading_ = leading_input(inputs_,
                             [](const File& file) { return file->shape(file->splits().front()); });

  for (std::size_t output = 0; output < output_names_.size(); ++output) {
    if (output == pairing.first_output()) {
      outputs_.push_back(inputs_[leading_]);
    } else {
      outputs_.push_back(pairing.is_read(output) ? open(leading_, output) : nullptr);
    }
  }
  open_weights(path, pairing.options(leading_, pairing.first_output()), pairing.clues(leading_));
}

void FieldFiles::open_weights(const std::string& path, ReadOptions options,
                              const ModelClues& clues) {
  const std::string& list = options.sample_weights;
  weight_names_ = target_names_in(list).size() == 1
                      ? Names(outputs_.size(), list)
                      : one_each(list, output_names_, "sample-weights", "outputs");
  for (const std::string& name : weight_names_) {
    const bool is_there =
        !name.empty() && (labels_file(name) || has_match(lead().source().arrays(), name));
    options.labels = name;
    options.threshold.reset();
    weights_.push_back(is_there ? std::make_shared<DataFile>(group_, path, options, clues)
                                : nullptr);
  }
}

const DataFile& FieldFiles::labelled(std::size_t output, const std::string& split) const {
  if (!outputs_[output])
    throw AgreedError(Status::usage, "--labels must name an array for " + output_names_[output]);
  const DataFile& file = *outputs_[output];
  if (outputs_.size() == 1 || file.has_targets(split)) return file;
  throw AgreedError(Status::usage,
                    fmt::format("{} has no targets for the output {}. --labels names an array for "
                                "each of {}, and an empty name leaves one out. It holds:{}",
                                file.source().origin(split), output_names_[output],
                                fmt::join(output_names_, ", "), inventory(file.source().arrays())));
}

const DataFile* FieldFiles::weights(std::size_t output, const std::string& split) const {
  const File& file = weights_[output];
  return file && file->has_targets(split) ? file.get() : nullptr;
}

void FieldFiles::require_weights(const std::string& split) const {
  for (std::size_t output = 0; output < weights_.size(); ++output) {
    if (weight_names_[output].empty() || weights(output, split) != nullptr) continue;
    const Source& source = lead().source();
    throw AgreedError(
        Status::usage,
        fmt::format("{} has no array '{}' for --sample-weights. It holds:{}", source.origin(split),
                    weight_names_[output], inventory(source.arrays())));
  }
}

bool FieldFiles::has_targets(const std::string& split) const {
  return std::ranges::any_of(outputs_,
                             [&](const File& file) { return file && file->has_targets(split); });
}

std::vector<Shape> FieldFiles::shapes(const std::string& split) const {
  std::vector<Shape> all;
  all.reserve(inputs_.size());
  for (const File& file : inputs_) all.push_back(file->taken_shape(file->require({split})));
  return all;
}

SampleSet FieldFiles::load(const std::string& split,
                           std::vector<SampleSet::Targets> targets) const {
  SampleSet data{split};
  for (const File& file : inputs_) {
    const Dataset& last = data.inputs.emplace_back(file->load(file->require({split}), {}));
    const Dataset& first = data.inputs.front();
    if (last.size() == first.size()) continue;
    throw AgreedError(Status::usage, fmt::format("{} has {}, but {} has {}", first.origin,
                                                 counted(first.size(), "sample"), last.origin,
                                                 with_commas(last.size())));
  }

  Dataset& lead = data.inputs[leading_];
  for (const Dataset& input : data.inputs) {
    if (&input != &lead) append(lead.sources, input.sources);
  }
  for (std::size_t output = 0; output < targets.size(); ++output) {
    SampleSet::Targets& own = targets[output];
    if (own.values && outputs_[output] && outputs_[output]->has_targets(split))
      own.review = take_note(*outputs_[output], split, lead);
    if (own.weights) own.weights_review = take_note(*weights_[output], split, lead);
  }
  data.targets = std::move(targets);
  return data;
}

std::vector<StoredArray> FieldFiles::laid_out_arrays() const {
  std::vector<StoredArray> arrays = lead().source().arrays();
  for (const File& file : inputs_) {
    const StoredImages images = file->source().images(file->splits().front());
    const auto array = std::ranges::find(arrays, images.array().name, &StoredArray::name);
    if (array != arrays.end()) array->usual_layout = images.layout().name;
  }
  return arrays;
}

SampleSet FieldFiles::whole(const Read& read) const {
  FieldFiles stored = *this;
  stored.manifest_.reset();
  SampleSet sample = read(group_, stored);
  if (!manifest_) return sample;
  sample.is_vouched_for = manifest_->is_vouched_for;
  if (manifest_->kind == Manifest::Kind::whole || is_only_sample()) return sample;

  const std::string& split = lead().splits().front();
  std::vector<Input> ports = ports_;
  for (std::size_t i = 0; i < ports.size(); ++i) ports[i].pixel_scale = inputs_[i]->pixel_scale();
  ReadOptions usual = options_;
  if (const std::optional<Resize> resize = lead().resize(split); resize && usual.size.empty()) {
    const Shape sides = lead().taken_shape(split).spatial();
    std::tie(usual.size, usual.resize) = std::pair(std::vector(sides.begin(), sides.end()), resize);
  }
  const auto read_later = [=, outputs = output_names_](const std::string& title,
                                                       std::vector<StoredArray> arrays) {
    ReadOptions options = usual;
    options.arrays = std::move(arrays);
    options.memo = nullptr;
    options.feeding.is_delivery = true;
    return read({}, FieldFiles({}, title, options, ports, outputs));
  };
  const bool may_differ = (ports_[leading_].clues.takes_any_size && usual.size.empty()) ||
                          lead().keeps_sizes_for_crops(split);
  const Unpack unpack = unpacker(*manifest_, laid_out_arrays(), sample, read_later, may_differ);
  return Feed::open(group_, *manifest_, options_.feeding, sample, unpack)
      ->samples(sample, may_differ);
}

}  // namespace covey
