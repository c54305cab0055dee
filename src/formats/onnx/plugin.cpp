#include "formats/onnx/plugin.hpp"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <limits>
#include <numbers>

namespace covey {
namespace {

// Old enough for any runtime that is still in use; later ones would only shorten GELU.
constexpr int kOperatorSet = 13;
constexpr int kFileVersion = 7;
constexpr const char* kInput = "input";
constexpr const char* kOutput = "logits";

using Names = std::vector<std::string>;
using Attributes = std::map<std::string, std::variant<Index, float, std::vector<Index>>>;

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

/// Adds to a graph. Its calls return the name of the value that they made.
class Graph {
 public:
  explicit Graph(onnx::GraphProto& proto) : proto_(proto) {}

  /// What is made from now on is called "layer/Operator". No layer's or weight's name has a slash.
  void enter(const std::string& layer) { layer_ = layer; }

  std::string node(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    onnx::NodeProto& node = *proto_.add_node();
    node.set_op_type(op);
    node.set_name(new_name(op));
    node.add_output(node.name());
    for (const std::string& input : inputs) node.add_input(input);
    for (const auto& [name, value] : attributes) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      std::visit([&](const auto& held) { set(attribute, held); }, value);
    }
    return node.name();
  }

  std::string weight(const std::string& name, const Array& array) {
    return initializer(name, onnx::TensorProto::FLOAT, array.dims, array.values);
  }
  std::string scalar(float value) { return weight(new_name("constant"), {{}, {value}}); }
  std::string per_channel(const std::string& what, const std::vector<double>& values) {
    return weight(new_name(what), {{values.size(), 1, 1}, {values.begin(), values.end()}});
  }
  std::string axes(const std::vector<Index>& values) {
    return initializer(new_name("axes"), onnx::TensorProto::INT64, {values.size()}, values);
  }

  /// Declares the image, and the last node's value as the logits.
  void finish(const ImageShape& image, Index classes) {
    proto_.set_name("model");
    proto_.mutable_node()->rbegin()->set_output(0, kOutput);
    declare(*proto_.add_input(), kInput, {image.channels, image.height, image.width});
    declare(*proto_.add_output(), kOutput, {classes});
  }

 private:
  std::string new_name(const std::string& what) {
    const std::string name = fmt::format("{}/{}", layer_, what);
    const int count = ++uses_[name];
    return count == 1 ? name : fmt::format("{}_{}", name, count);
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

  static void declare(onnx::ValueInfoProto& value, const std::string& name,
                      const std::vector<Index>& sample) {
    value.set_name(name);
    auto& tensor = *value.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(onnx::TensorProto::FLOAT);
    tensor.mutable_shape()->add_dim()->set_dim_param("batch");
    for (const Index dim : sample) tensor.mutable_shape()->add_dim()->set_dim_value(dim);
  }

  onnx::GraphProto& proto_;
  std::string layer_;
  std::map<std::string, int> uses_;
};

/// A layer's output. To Covey a vector is an image of one pixel, but ONNX tells the two apart.
struct Value {
  std::string name;
  bool is_flat = false;
};

std::vector<Index> pair(const Extent& extent) { return {extent.height, extent.width}; }

/// Above, left, below and right. The last two are a pixel more where "same" needs that.
std::vector<Index> pads(const Window& window, const ImageShape& in, const ImageShape& out) {
  const Index last_row = window.row(out.height - 1, window.kernel.height - 1);
  const Index last_column = window.column(out.width - 1, window.kernel.width - 1);
  return {window.padding.height, window.padding.width,
          std::max(window.padding.height, last_row + 1 - in.height),
          std::max(window.padding.width, last_column + 1 - in.width)};
}

std::string activate(Graph& graph, Activation activation, const std::string& x) {
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return graph.node("Relu", {x});
    case Activation::tanh: return graph.node("Tanh", {x});
    case Activation::sigmoid: return graph.node("Sigmoid", {x});
    case Activation::silu: return graph.node("Mul", {x, graph.node("Sigmoid", {x})});
    case Activation::gelu: {
      // In this order, runtimes recognise it and fuse it.
      const std::string scaled = graph.node("Div", {x, graph.scalar(std::numbers::sqrt2_v<float>)});
      const std::string gate = graph.node("Add", {graph.node("Erf", {scaled}), graph.scalar(1)});
      return graph.node("Mul", {graph.node("Mul", {x, gate}), graph.scalar(0.5)});
    }
  }
  return x;
}

/// Writes a model's layers into a graph, in order.
class Translator {
 public:
  Translator(const Model& model, const NamedArrays& weights, onnx::GraphProto& proto)
      : model_(model), weights_(weights), graph_(proto) {}

  void translate() {
    for (const Layer& each : model_.layers) {
      graph_.enter(each.name);
      Value value = std::visit(*this, each.kind);
      value.name = activate(graph_, each.activation, value.name);
      values_.push_back(value);
    }
    as_flat(values_.back());
    graph_.finish(model_.input(), model_.classes());
  }

  Value operator()(const layer::Input& /*input*/) {
    const auto& [mean, deviation] = model_.normalization;
    std::string image = kInput;
    if (mean != std::vector(mean.size(), 0.0)) {
      image = graph_.node("Sub", {image, graph_.per_channel("mean", mean)});
    }
    if (deviation != std::vector(deviation.size(), 1.0)) {
      image = graph_.node("Div", {image, graph_.per_channel("std", deviation)});
    }
    return {image};
  }

  Value operator()(const layer::Conv& conv) {
    return slide("Conv", with_weights(as_image(x()), conv.bias), conv.window,
                 {{"dilations", pair(conv.window.dilation)}, {"group", conv.groups}});
  }

  Value operator()(const layer::Dense& dense) {
    const Names inputs = with_weights(as_flat(x()), dense.bias);
    return {graph_.node("Gemm", inputs, {{"transB", Index{1}}}), true};
  }

  Value operator()(const layer::BatchNorm& norm) {
    Names inputs = with_weights(x().name, true);
    inputs.insert(inputs.end(), {parameter("running_mean"), parameter("running_var")});
    const Attributes attributes{{"epsilon", static_cast<float>(norm.epsilon)}};
    return {graph_.node("BatchNormalization", inputs, attributes), x().is_flat};
  }

  Value operator()(const layer::MaxPool& pool) {
    return slide("MaxPool", {as_image(x())}, pool.window, {});
  }

  Value operator()(const layer::AveragePool& pool) {
    const ImageShape& in = model_.input_of(current());
    if (pool.window == Window{.kernel = {in.height, in.width}}) {
      return {graph_.node("GlobalAveragePool", {as_image(x())})};
    }
    return slide("AveragePool", {as_image(x())}, pool.window, {{"count_include_pad", Index{1}}});
  }

  Value operator()(const layer::Flatten& /*flatten*/) { return {as_flat(x()), true}; }

  Value operator()(const layer::Add& /*add*/) {
    const auto [terms, are_flat] = joined_inputs();
    std::string sum = terms.front();
    for (std::size_t i = 1; i < terms.size(); ++i) sum = graph_.node("Add", {sum, terms[i]});
    return {sum, are_flat};
  }

  Value operator()(const layer::Concat& /*concat*/) {
    const auto [parts, are_flat] = joined_inputs();
    return {graph_.node("Concat", parts, {{"axis", Index{1}}}), are_flat};
  }

  Value operator()(const layer::Identity& /*identity*/) { return x(); }
  Value operator()(const layer::Dropout& /*dropout*/) { return x(); }

 private:
  const Layer& current() const { return model_.layers[values_.size()]; }
  const Value& x() const { return values_[current().inputs.front()]; }

  std::string as_flat(const Value& value) {
    return value.is_flat ? value.name : graph_.node("Flatten", {value.name});
  }
  std::string as_image(const Value& value) {
    return value.is_flat ? graph_.node("Unsqueeze", {value.name, graph_.axes({2, 3})}) : value.name;
  }

  /// All the layer's inputs, and whether they are flat: if one is, all are made so.
  std::pair<Names, bool> joined_inputs() {
    const std::vector<int>& inputs = current().inputs;
    const bool are_flat = std::ranges::any_of(inputs, [&](int i) { return values_[i].is_flat; });
    Names names;
    for (const int i : inputs) names.push_back(are_flat ? as_flat(values_[i]) : values_[i].name);
    return {names, are_flat};
  }

  std::string parameter(std::string_view role) {
    const std::string name = fmt::format("{}.{}", current().name, role);
    return graph_.weight(name, weights_.at(name));
  }

  Names with_weights(const std::string& input, bool has_bias) {
    Names names{input, parameter("weight")};
    if (has_bias) names.push_back(parameter("bias"));
    return names;
  }

  Value slide(const std::string& op, const Names& inputs, const Window& window, Attributes more) {
    more["kernel_shape"] = pair(window.kernel);
    more["strides"] = pair(window.stride);
    more["pads"] = pads(window, model_.input_of(current()), current().shape);
    return {graph_.node(op, inputs, more)};
  }

  const Model& model_;
  const NamedArrays& weights_;
  Graph graph_;
  std::vector<Value> values_;  ///< of the layers done so far
};

}  // namespace
}  // namespace covey

bool covey_encode_onnx(const covey::Model& model, const covey::NamedArrays& weights,
                       const covey::Metadata& metadata, std::string& bytes) {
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
  covey::Translator(model, weights, *file.mutable_graph()).translate();
  return file.ByteSizeLong() <= std::numeric_limits<int>::max() && file.SerializeToString(&bytes);
}
