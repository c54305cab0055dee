#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.hpp"
#include "formats/onnx/plugin.hpp"
#include "graph/onnx_writer.hpp"

namespace covey {
namespace {

// Old enough for any runtime that is still in use; later ones would only shorten GELU.
constexpr int kOperatorSet = 13;
constexpr int kFileVersion = 7;
constexpr const char* kInput = "input";

void set(onnx::AttributeProto& attribute, Index value) {
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
}

void set(onnx::AttributeProto& attribute, float value) {
  attribute.set_type(onnx::AttributeProto::FLOAT);
  attribute.set_f(value);
}

void set(onnx::AttributeProto& attribute, const std::vector<Index>& values) {
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const Index value : values) attribute.add_ints(value);
}

void set(onnx::AttributeProto& attribute, const std::string& text) {
  attribute.set_type(onnx::AttributeProto::STRING);
  attribute.set_s(text);
}

/// Has a graph's nodes write themselves, in order.
class Writer final : public OnnxWriter {
 public:
  Writer(const Graph& graph, const NamedArrays& weights, onnx::GraphProto& proto)
      : graph_(graph), weights_(weights), proto_(proto) {}

  void write(const std::vector<OnnxOutput>& outputs) {
    const std::vector<bool> needed = graph_.needed_for_evaluation();
    for (const Node& each : graph_.nodes()) {
      node_ = &each;
      values_.push_back(!needed[values_.size()] ? ""
                        : each.parameter        ? stored(*each.parameter)
                                                : each.operation->to_onnx(*this));
    }
    proto_.set_name("model");
    for (const Port& port : graph_.inputs())
      declare(*proto_.add_input(), input_name(port.node),
              graph_.nodes()[port.node].shape.channels_first());
    for (std::size_t i = 0; i < outputs.size(); ++i) write(outputs[i], graph_.outputs()[i].node);
  }

  std::string input(std::size_t which) override {
    return node_->inputs.empty() ? input_name(node_ - graph_.nodes().data())
                                 : values_[node_->inputs[which]];
  }

  std::string input(std::size_t which, int rank) override {
    return with_rank(input(which), graph_.nodes()[node_->inputs[which]].shape.rank(), rank);
  }

  Form form() const override { return node_->form(); }
  Form input_form(std::size_t which) const override {
    return graph_.nodes()[node_->inputs[which]].form();
  }

  void require_fixed_shapes() const override {
    const auto follows_batch = [&](std::size_t i) {
      return larger_.nodes()[i].shape != graph_.nodes()[i].shape;
    };
    if (follows_batch(values_.size()) || std::ranges::any_of(node_->inputs, follows_batch))
      refuse("layer {} regroups the samples of a batch, which Covey cannot write as ONNX",
             graph_.layer_of(*node_).name);
  }

  std::string batch_size() override {
    return node(
        "Slice",
        {node("Shape", {values_.front()}, {}), integers("starts", {0}), integers("ends", {1})}, {});
  }

  Names with_parameters(const std::string& first) override {
    Names names{first};
    const std::vector<Parameter> wanted = node_->operation->parameters();
    for (std::size_t i = node_->inputs.size() - wanted.size(); const Parameter& own : wanted) {
      const bool is_stored = graph_.nodes()[node_->inputs[i]].parameter.has_value();
      const std::string value = input(i++);
      names.push_back(
          is_stored ? value
                    : channels_first(reshaped(value, {own.shape(), true}), own.filter.rank()));
    }
    return names;
  }

  std::string constant(const std::string& what, const Array& array) override {
    return floats(new_name(what), array);
  }

  std::string integers(const std::string& what, const std::vector<Index>& values) override {
    return initializer(new_name(what), onnx::TensorProto::INT64, {values.size()}, values);
  }

  std::string node(const std::string& type, const Names& inputs,
                   const Attributes& attributes) override {
    onnx::NodeProto& added = *proto_.add_node();
    added.set_op_type(type);
    added.set_name(new_name(type));
    added.add_output(added.name());
    for (const std::string& name : inputs) added.add_input(name);
    for (const auto& [name, value] : attributes) {
      onnx::AttributeProto& attribute = *added.add_attribute();
      attribute.set_name(name);
      std::visit([&](const auto& held) { set(attribute, held); }, value);
    }
    return added.name();
  }

 private:
  std::string input_name(Index node) const {
    return graph_.inputs().size() == 1 ? kInput : graph_.layer_of(graph_.nodes()[node]).name;
  }

  void write(const OnnxOutput& output, int end) {
    node_ = &graph_.nodes()[end];
    const int rank = output.shape.rank();
    std::string last = with_rank(values_[end], node_->shape.rank(), rank);
    if (const auto& [mean, deviation] = output.scaling; !mean.empty()) {
      const std::string spread =
          node("Mul", {last, constant("target_std", per_channel(deviation, rank))}, {});
      last = node("Add", {spread, constant("target_mean", per_channel(mean, rank))}, {});
    }
    // Of several, one may be read by further layers, and so must keep its name too.
    const bool is_latest = proto_.node_size() > 0 && proto_.node().rbegin()->output(0) == last;
    if (!is_latest || graph_.outputs().size() > 1) node("Identity", {last}, {});
    proto_.mutable_node()->rbegin()->set_output(0, output.name);
    declare(*proto_.add_output(), output.name, output.shape.channels_first());
  }

  /// In PyTorch's order.
  std::string stored(const Parameter& parameter) {
    return parameter.is_constant() ? constant(parameter) : weight(parameter);
  }

  std::string constant(const Parameter& parameter) {
    Array array{{parameter.dims.begin(), parameter.dims.end()}, {}};
    while (std::ssize(array.values) < parameter.dims.size()) {
      array.values.insert(array.values.end(), parameter.constant.begin(), parameter.constant.end());
    }
    return constant("constant", array);
  }

  /// Under its name and in its stored layout, which runtimes rearrange once as they load it.
  std::string weight(const Parameter& parameter) {
    std::string value = parameter.name;
    floats(value, weights_.at(value));
    if (!parameter.storage) return value;
    const auto list = [](const Shape& sides) { return std::vector(sides.begin(), sides.end()); };
    if (const Shape& axes = parameter.storage->axes; !std::ranges::is_sorted(axes)) {
      value = node("Transpose", {value}, {{"perm", list(axes)}});
    }
    return node("Reshape", {value, integers("shape", list(parameter.dims))}, {});
  }

  std::string with_rank(const std::string& value, int has, int wanted) {
    if (has == wanted) return value;
    if (has == 0)
      return with_rank(node("Unsqueeze", {value, integers("axes", {1})}, {}), 1, wanted);
    if (wanted == 1) return node("Flatten", {value}, {});
    std::vector<Index> axes(wanted - has);
    std::iota(axes.begin(), axes.end(), 2);  // after the batch and the channels
    return node("Unsqueeze", {value, integers("axes", axes)}, {});
  }

  /// "layer/what", and never the name of a weight.
  std::string new_name(const std::string& what) {
    const std::string name =
        fmt::format("{}/{}",
                    node_->type == "input" ? input_name(node_ - graph_.nodes().data())
                                           : graph_.layer_of(*node_).name,
                    what);
    const int count = ++uses_[name];
    const std::string numbered = count == 1 ? name : fmt::format("{}_{}", name, count);
    return weights_.contains(numbered) ? new_name(what) : numbered;
  }

  std::string floats(const std::string& name, const Array& array) {
    return initializer(name, onnx::TensorProto::FLOAT, array.dims, array.values);
  }

  template <class T>
  std::string initializer(const std::string& name, onnx::TensorProto::DataType type,
                          const std::vector<std::size_t>& dims, const std::vector<T>& values) {
    onnx::TensorProto& tensor = *proto_.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(type);
    for (const std::size_t dim : dims) tensor.add_dims(static_cast<Index>(dim));
    tensor.mutable_raw_data()->assign(reinterpret_cast<const char*>(values.data()),
                                      values.size() * sizeof(T));
    return name;
  }

  static void declare(onnx::ValueInfoProto& value, const std::string& name, const Shape& sample) {
    value.set_name(name);
    auto& tensor = *value.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(onnx::TensorProto::FLOAT);
    tensor.mutable_shape()->add_dim()->set_dim_param("batch");
    for (const Index dim : sample) tensor.mutable_shape()->add_dim()->set_dim_value(dim);
  }

  const Graph& graph_;
  const Graph larger_ = graph_.for_batch(Graph::kUsualBatch + 1);
  const NamedArrays& weights_;
  onnx::GraphProto& proto_;
  const Node* node_ = nullptr;  ///< that is being written
  Names values_;                ///< of those before it
  std::map<std::string, int> uses_;
};

}  // namespace
}  // namespace covey

bool covey_encode_onnx(const covey::Graph& graph, const std::vector<covey::OnnxOutput>& outputs,
                       const covey::NamedArrays& weights, const covey::Metadata& metadata,
                       std::string& bytes) {
  onnx::ModelProto file;
  file.set_ir_version(covey::kFileVersion);
  file.add_opset_import()->set_version(covey::kOperatorSet);
  file.set_producer_name("covey");
  file.set_producer_version(COVEY_VERSION);
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  covey::Writer(graph, weights, *file.mutable_graph()).write(outputs);
  return file.ByteSizeLong() <= std::numeric_limits<int>::max() && file.SerializeToString(&bytes);
}
