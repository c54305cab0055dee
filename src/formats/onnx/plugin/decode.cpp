#include <onnx/onnx_pb.h>

#include <limits>

#include "formats/onnx/plugin.hpp"

namespace covey::from_onnx {
namespace {

bool is_own(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

template <class Stored, class List>
std::string packed(const List& list) {
  const std::vector<Stored> values(list.begin(), list.end());
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Stored)};
}

template <class List>
void add_entries(const List& list, Entries& entries) {
  for (const onnx::StringStringEntryProto& entry : list) entries[entry.key()] = entry.value();
}

/// Values may also lie in a list of a wider type than their own.
void pack_list(const onnx::TensorProto& proto, StoredTensor& tensor) {
  using enum Element;
  const Element element = tensor.element;
  if (element == f32) tensor.bytes = packed<float>(proto.float_data());
  if (element == f64) tensor.bytes = packed<double>(proto.double_data());
  if (element == i64) tensor.bytes = packed<std::int64_t>(proto.int64_data());
  if (element == u64) tensor.bytes = packed<std::uint64_t>(proto.uint64_data());
  if (element == u32) tensor.bytes = packed<std::uint32_t>(proto.uint64_data());
  if (element == i32) tensor.bytes = packed<std::int32_t>(proto.int32_data());
  if (element == f16 || element == bf16 || element == i16 || element == u16)
    tensor.bytes = packed<std::uint16_t>(proto.int32_data());
  if (element == u8 || element == i8 || element == boolean)
    tensor.bytes = packed<std::uint8_t>(proto.int32_data());
}

StoredTensor take_tensor(onnx::TensorProto& proto) {
  StoredTensor tensor{
      proto.name(), element_of(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    add_entries(proto.external_data(), tensor.external);
  } else if (proto.has_raw_data()) {
    tensor.bytes = std::move(*proto.mutable_raw_data());
  } else {
    pack_list(proto, tensor);
  }
  return tensor;
}

Attribute take_attribute(onnx::AttributeProto& proto) {
  Attribute attribute{{proto.ints().begin(), proto.ints().end()},
                      {proto.floats().begin(), proto.floats().end()},
                      proto.s()};
  if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) attribute.integers = {proto.i()};
  if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) attribute.reals = {proto.f()};
  if (proto.has_t()) attribute.tensor = take_tensor(*proto.mutable_t());
  return attribute;
}

FileNode take_node(onnx::NodeProto& proto) {
  FileNode node{is_own(proto.domain()) ? proto.op_type() : proto.domain() + '.' + proto.op_type(),
                proto.name(),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()}};
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    node.attributes[attribute.name()] = take_attribute(attribute);
  }
  Entries notes;
  add_entries(proto.metadata_props(), notes);
  node.origin = notes["pkg.torch.onnx.fx_node"];
  return node;
}

void take_graph(onnx::GraphProto& graph, File& file) {
  add_entries(graph.metadata_props(), file.metadata);
  for (const onnx::ValueInfoProto& input : graph.input()) {
    Port& port = file.inputs.emplace_back(input.name());
    port.element = element_of(input.type().tensor_type().elem_type());
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      port.dims.push_back(std::max<Index>(dim.dim_value(), 0));
    }
  }
  for (const onnx::ValueInfoProto& output : graph.output()) file.outputs.push_back(output.name());
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
    file.initializers.push_back(take_tensor(tensor));
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) file.nodes.push_back(take_node(node));
}

}  // namespace
}  // namespace covey::from_onnx

bool covey_decode_onnx(std::span<const std::byte> bytes, covey::from_onnx::File& file) {
  using namespace covey::from_onnx;
  onnx::ModelProto model;
  if (bytes.size() > std::numeric_limits<int>::max() ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) {
    return false;
  }
  file.producer = model.producer_name();
  for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
    if (is_own(set.domain())) file.operator_set = set.version();
  }
  add_entries(model.metadata_props(), file.metadata);
  take_graph(*model.mutable_graph(), file);
  return true;
}
