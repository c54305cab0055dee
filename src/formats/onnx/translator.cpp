#include "formats/onnx/translator.hpp"

#include <fmt/ranges.h>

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

Rules all_rules() {
  Rules all;
  for (const auto family : {arithmetic_rules, constant_rules, loss_rules, part_rules,
                            statistic_rules, view_rules, window_rules})
    all.merge(family());
  return all;
}

/// A real constant as float32 holds it, which decides where a size is rounded.
Value as_stored(Value value, bool is_whole) {
  if (!value.is_constant() || is_whole) return value;
  std::vector<Number> numbers = *value.numbers;
  for (Number& number : numbers) number.value = static_cast<float>(number.value);
  return constant(value.tracer, value.dims(), std::move(numbers));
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
        entrances_(entrances_of(file, samples)),
        whole_(file, path, batch_of(entrances_)) {}

  ImportedModel run() {
    const std::vector<const FileNode*> nodes = needed_nodes();
    for (const Entrance& entrance : entrances_) {
      const auto& [name, dims, element] = entrance.port;
      const int layer =
          whole_.builder.add_input(entrances_.size() > 1 ? name : "input", entrance.shape);
      whole_.has_fixed_sides &= std::count(dims.begin() + 1, dims.end(), 0) == 0;
      if (entrances_.size() == 1 && entrance.dims.size() <= 1) whole_.tracer.build_size_in(layer);
      store(name, {{entered(whole_.tracer, layer, entrance)}, !is_real(element), layer});
    }
    for (StoredTensor& tensor : file_.initializers) {
      if (readers_.contains(tensor.name))
        store(tensor.name, {{whole_.tensors.read(tensor, tensor.name)}, !is_real(tensor.element)});
      if (is_read_in_several_ways(tensor.name)) whole_.tracer.keep_apart(tensor.name);
      std::string().swap(tensor.bytes);
    }
    for (const FileNode* node : nodes) translate(*node);
    refusals_.require_none();
    return finish();
  }

 private:
  /// Those that the outputs come from. It notes the readers of their inputs too.
  std::vector<const FileNode*> needed_nodes() {
    for (const std::string& name : file_.outputs) readers_[name].push_back(nullptr);
    std::vector<const FileNode*> nodes;
    for (const FileNode& node : std::views::reverse(file_.nodes)) {
      const auto is_needed = [&](const std::string& name) { return readers_.contains(name); };
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      nodes.push_back(&node);
      for (const std::string& name : node.inputs) {
        if (!name.empty()) readers_[name].push_back(&node);
      }
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  bool is_read_in_several_ways(const std::string& name) const {
    std::set<std::string_view> ways;
    for (const FileNode* node :
         readers_.contains(name) ? readers_.at(name) : std::vector<const FileNode*>()) {
      if (node != nullptr) ways.insert(node->type);
    }
    for (const char* idle : {"Shape", "Size", "CastLike", "Identity"}) ways.erase(idle);
    return ways.size() > 1;
  }

  void store(const std::string& name, Known known) {
    constexpr std::size_t kMostComputed = 1 << 25;
    for (Value& value : known.values) {
      value.tracer = &whole_.tracer;
      value = as_stored(value, known.is_whole);
      if (value.is_constant()) computed_ += value.numbers->size();
    }
    if (computed_ > kMostComputed) refuse("it computes more constants than any model needs");
    if (!values_.emplace(name, std::move(known)).second)
      refuse("it has two values called {:?}", name);
  }

  const Known& known(const std::string& name) const {
    if (!values_.contains(name)) refuse("it uses {:?}, which no earlier node gives", name);
    return values_.at(name);
  }

  /// The only reader of a node's output, and the stored tensor that it adds. Nulls unless it does.
  std::pair<const FileNode*, const Value*> sole_addition(const FileNode& node) const {
    const auto readers = readers_.find(node.outputs.front());
    if (readers == readers_.end() || readers->second.size() != 1) return {};
    const FileNode* next = readers->second.front();
    if (next == nullptr || next->type != "Add" || next->inputs.size() != 2) return {};
    const auto other = values_.find(next->inputs[next->inputs[0] == readers->first ? 1 : 0]);
    if (other == values_.end() || other->second.values.size() != 1) return {};
    const Value& addend = other->second.values.front();
    return addend.is_weight() ? std::pair(next, &addend) : std::pair(nullptr, nullptr);
  }

  std::vector<Known> outputs_of(const FileNode& node, const std::vector<const Known*>& inputs) {
    const auto rule = rules_.find(node.type);
    if (rule == rules_.end()) refuse("Covey has no such operator");
    int raw_input = -1;
    for (const Known* input : inputs) {
      if (input != nullptr && input->values.empty()) return {};
      if (input != nullptr) raw_input = std::max(raw_input, input->raw_input);
    }
    Site site(whole_, node, inputs);
    const auto [addition, addend] = sole_addition(node);
    site.addend = addend;
    const int uses = whole_.inventory.uses();
    const Values values = rule->second(site);
    if (site.addend != addend) done_[addition] = node.outputs.front();
    if (whole_.inventory.uses() > uses || values.empty() || !values.front().has_samples)
      raw_input = -1;
    if (site.gives_sequence) return {{values, site.gives_whole}};
    std::vector<Known> outputs;
    outputs.reserve(values.size());
    for (const Value& value : values) outputs.push_back({{value}, site.gives_whole, raw_input});
    for (std::size_t i = outputs.size(); i < node.outputs.size(); ++i) {
      if (readers_.contains(node.outputs[i]))
        refuse("its output {} is used, which Covey does not compute", i + 1);
    }
    return outputs;
  }

  void translate(const FileNode& node) {
    if (done_.contains(&node)) return store(node.outputs.front(), known(done_.at(&node)));
    std::vector<const Known*> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? nullptr : &known(name));
    std::vector<Known> outputs;
    try {
      outputs = outputs_of(node, inputs);
    } catch (const Error& error) {
      refusals_.add(node, reason_in(error, path_));
    }
    outputs.resize(node.outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (readers_.contains(node.outputs[i])) store(node.outputs[i], std::move(outputs[i]));
    }
  }

  Conventions::Defaults defaults() const {
    if (file_.producer == "covey") return defaults_in(file_.metadata);
    if (whole_.unscaled_inputs.empty()) return {};
    std::vector<std::string> scales(entrances_.size());
    for (const int input : whole_.unscaled_inputs) scales[input] = "1";
    return {{"pixel-scale", fmt::format("{}", fmt::join(scales, ","))}};
  }

  ImportedModel finish() {
    std::vector<covey::Port> ports;
    Conventions conventions{.defaults = defaults()};
    for (const std::string& name : file_.outputs) {
      const Values& values = known(name).values;
      if (values.size() != 1) refuse("its output {:?} is no array", name);
      const auto [layer, ending] = exit_of(values.front(), entrances_.front());
      ports.push_back({file_.outputs.size() > 1 ? name : "output", layer});
      conventions.endings.push_back(ending);
    }
    if (const std::string reason = whole_.inventory.untrained(); !reason.empty())
      conventions.needs["accept-untrained"] = reason;
    values_.clear();

    ImportedModel model = whole_.builder.finish(ports, conventions);
    if (const std::string misfit = whole_.inventory.misfit(); !misfit.empty())
      model.file.original = OnnxOrigin{.misfit = misfit}.text();
    model.file.warnings = whole_.inventory.warnings();
    return model;
  }

  File& file_;
  const std::string& path_;
  const std::vector<Entrance> entrances_;
  Translation whole_;
  const Rules rules_ = all_rules();
  /// Of each value that is needed, with null for the file's outputs.
  std::map<std::string, std::vector<const FileNode*>> readers_;
  std::map<std::string, Known> values_;
  std::map<const FileNode*, std::string> done_;  ///< additions that became biases, and their sums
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
