#include "formats/onnx/translator.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/json.hpp"
#include "formats/onnx/ends.hpp"
#include "formats/onnx/operators/rules.hpp"
#include "formats/onnx/refusals.hpp"
#include "formats/onnx/restriding.hpp"
#include "formats/onnx_origin.hpp"

namespace covey::from_onnx {
namespace {

constexpr Index kOldestOperatorSet = 7;

Rules general_rules() {
  Rules all;
  for (const auto family : {arithmetic_rules, dropout_rules, filter_rules, norm_rules, part_rules,
                            pool_rules, resampling_rules, view_rules}) {
    all.merge(family());
  }
  return all;
}

/// Whether a node uses no more of this input than its shape or its type.
bool only_looks_at(const FileNode& node, std::size_t input) {
  return node.type == "Shape" || node.type == "Size" || (node.type == "CastLike" && input == 1);
}

bool follows_samples(const Value* value) {
  const auto* unknown = std::get_if<Unknown>(value);
  return unknown != nullptr
             ? unknown->follows_samples
             : std::get_if<Activation>(value) != nullptr || std::get_if<Sequence>(value) != nullptr;
}

/// Without the path, which the list of refusals has once.
std::string reason_in(const Error& error, const std::string& path) {
  const std::string text = error.what();
  return text.starts_with(path + ": ") ? text.substr(path.size() + 2) : text;
}

/// Covey's own exports say what their input and their outputs are.
Conventions::Defaults defaults_in(Entries metadata) {
  const auto entry = [&](const char* key) {
    return Json::parse_foreign(metadata[key], "its metadata");
  };
  Conventions::Defaults defaults;
  if (const auto scale = entry("pixel_scale").number())
    defaults["pixel-scale"] = fmt::format("{}", *scale);
  if (const auto loss = entry("loss").at(0).string()) defaults["loss"] = *loss;
  return defaults;
}

class Translator {
 public:
  Translator(File& file, const std::string& path, const GivenSamples& samples)
      : file_(file),
        path_(path),
        entrance_(entrance_of(file, samples)),
        whole_{Layers(path, entrance_.shape), Inventory(file), TensorReader(path),
               file.operator_set, entrance_.batch} {}

  ImportedModel run() {
    const std::vector<const FileNode*> nodes = needed_nodes();
    store(entrance_.name, entrance_.value);
    for (StoredTensor& tensor : file_.initializers) {
      if (readers_.contains(tensor.name)) store(tensor.name, whole_.tensors.read(tensor));
      std::string().swap(tensor.bytes);
    }
    for (const FileNode* node : nodes) translate(*node);
    refusals_.require_none();
    return finish();
  }

 private:
  /// Those that the first output comes from. It counts the readers of their inputs too.
  std::vector<const FileNode*> needed_nodes() {
    readers_[file_.outputs.front()] = 1;
    std::vector<const FileNode*> nodes;
    for (const FileNode& node : std::views::reverse(file_.nodes)) {
      const auto is_needed = [&](const std::string& name) { return readers_.contains(name); };
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      nodes.push_back(&node);
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (!node.inputs[i].empty()) readers_[node.inputs[i]] += only_looks_at(node, i) ? 0 : 1;
      }
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  void store(const std::string& name, Value value) {
    constexpr std::size_t kMostComputed = 1 << 26;
    if (auto* x = std::get_if<Activation>(&value))
      x->is_shared = x->is_shared || readers_[name] > 1;
    if (auto* constant = std::get_if<Constant>(&value)) computed_ += constant->values.size();
    if (computed_ > kMostComputed) refuse("it computes more constants than any model needs");
    if (!values_.emplace(name, std::move(value)).second)
      refuse("it has two values called {:?}", name);
  }

  const Value& value_of(const std::string& name) const {
    if (!values_.contains(name)) refuse("it uses {:?}, which no earlier node gives", name);
    return values_.at(name);
  }

  /// Null if Covey has none for such inputs.
  const Rule* rule_for(const FileNode& node, const std::vector<const Value*>& inputs) const {
    const auto is_noise = [](const Value* value) { return std::get_if<Noise>(value) != nullptr; };
    const Rules* special = std::ranges::any_of(inputs, is_noise)           ? &noise_
                           : std::ranges::none_of(inputs, follows_samples) ? &folding_
                                                                           : &general_;
    for (const Rules* rules : {special, &general_}) {
      if (const auto found = rules->find(node.type); found != rules->end()) return &found->second;
    }
    return nullptr;
  }

  /// Nothing if the node is refused, or comes after one that is.
  Values outputs_of(const FileNode& node, const std::vector<const Value*>& inputs) {
    const auto is_unknown = [](const Value* value) {
      return std::get_if<Unknown>(value) != nullptr;
    };
    try {
      const Rule* rule = rule_for(node, inputs);
      if (rule == nullptr)
        refuse("Covey has no such operator{}",
               folding_.contains(node.type) ? " for activations" : "");
      if (std::ranges::any_of(inputs, is_unknown)) return {};
      Site site(whole_, node, inputs);
      Values outputs = (*rule)(site);
      for (std::size_t i = outputs.size(); i < node.outputs.size(); ++i) {
        if (readers_.contains(node.outputs[i]))
          refuse("its output {} is used, which Covey does not compute", i + 1);
      }
      return outputs;
    } catch (const Error& error) {
      refusals_.add(node, reason_in(error, path_));
      return {};
    }
  }

  void translate(const FileNode& node) {
    std::vector<const Value*> inputs;
    Unknown unknown{false};
    for (const std::string& name : node.inputs) {
      const Value* input = name.empty() ? nullptr : &value_of(name);
      if (follows_samples(input) && !only_looks_at(node, inputs.size()))
        unknown.follows_samples = true;
      inputs.push_back(input);
    }
    Values outputs = outputs_of(node, inputs);
    outputs.resize(node.outputs.size(), unknown);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (readers_.contains(node.outputs[i])) store(node.outputs[i], std::move(outputs[i]));
    }
  }

  /// The real tensors that the first of several outputs does not come from.
  std::set<std::string> of_other_outputs() const {
    std::set<std::string> names;
    for (const StoredTensor& tensor : file_.initializers) {
      if (file_.outputs.size() > 1 && is_real(tensor.element) && !readers_.contains(tensor.name))
        names.insert(tensor.name);
    }
    return names;
  }

  ImportedModel finish() {
    const auto* output = std::get_if<Activation>(&value_of(file_.outputs.front()));
    if (output == nullptr) refuse("its output does not depend on its input");
    const auto [layer, ending] = exit_of(whole_.layers, *output, entrance_);
    Conventions conventions{
        {ending},
        file_.producer == "covey" ? defaults_in(file_.metadata) : Conventions::Defaults()};
    if (whole_.takes_raw_pixels && file_.producer != "covey")
      conventions.defaults["pixel-scale"] = "1";
    if (const std::string reason = whole_.inventory.untrained(of_other_outputs()); !reason.empty())
      conventions.needs["accept-untrained"] = reason;
    values_.clear();

    ImportedModel model = whole_.layers.builder().finish({{"output", layer}}, conventions);
    if (const std::string misfit = whole_.inventory.misfit(); !misfit.empty())
      model.file.original = OnnxOrigin{.misfit = misfit}.text();
    model.file.warnings = whole_.inventory.warnings();
    return model;
  }

  File& file_;
  const std::string& path_;
  Entrance entrance_;
  Translation whole_;
  const Rules general_ = general_rules(), folding_ = folding_rules(), noise_ = noise_rules();
  std::map<std::string, int> readers_;  ///< of each value that is needed
  std::map<std::string, Value> values_;
  std::size_t computed_ = 0;
  Refusals refusals_;
};

}  // namespace

ImportedModel translate(File file, const std::string& path, const GivenSamples& samples) {
  try {
    if (file.operator_set < kOldestOperatorSet) {
      refuse("it has ONNX's operator set {}, but Covey reads {} and later", file.operator_set,
             kOldestOperatorSet);
    }
    if (file.outputs.empty()) refuse("it has no output");
    drop_restriding(file);
    return Translator(file, path, samples).run();
  } catch (const Error& error) {
    refuse("{}: {}", path, reason_in(error, path));
  }
}

}  // namespace covey::from_onnx
