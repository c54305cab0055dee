#include "graph/graph.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

bool allows(Arity arity, std::size_t inputs) {
  switch (arity) {
    case Arity::none: return inputs == 0;
    case Arity::one: return inputs == 1;
    case Arity::pair: return inputs == 2;
    case Arity::several: break;
  }
  return inputs >= 2;
}

}  // namespace

void Graph::begin_layer(Layer layer) {
  layer.nodes = {std::ssize(nodes_), std::ssize(nodes_)};
  layers_.push_back(std::move(layer));
}

int Graph::add(std::string_view type, const Property& attributes, const std::vector<int>& inputs) {
  const OperationType* kind = find_operation(type);
  if (kind == nullptr) attributes.reject(fmt::format("there is no operation called '{}'", type));
  Layer& layer = layers_.back();
  Declaration declaration{layer.name, attributes, {}, spatial_axes_};
  if (!allows(kind->arity, inputs.size())) {
    declaration.reject(fmt::format("cannot take {}", counted(std::ssize(inputs), "input")));
  }
  for (const int earlier : inputs) declaration.inputs.push_back(nodes_.at(earlier).shape);

  Node node{static_cast<int>(layers_.size()) - 1, kind->name, attributes, inputs,
            kind->make(declaration)};
  node.shape = node.operation->shape();
  if (const auto size = node.shape.size<double>(); size > kMaxValues) {
    attributes.reject(fmt::format("{} has {:.3g} values a sample, over the limit of {}",
                                  inputs.empty() ? "the input" : "layer " + layer.name, size,
                                  with_commas(kMaxValues)));
  }
  node.parameters = node.operation->parameters();
  for (Parameter& parameter : node.parameters) parameter.name = layer.name + '.' + parameter.name;
  if (type == "input") {
    inputs_.push_back({layer.name, static_cast<int>(nodes_.size())});
    spatial_axes_ = std::max(spatial_axes_, node.shape.rank() - 1);
  }
  nodes_.push_back(std::move(node));
  ++layer.nodes.end;
  return layer.output();
}

int Graph::input_index(int node) const {
  return static_cast<int>(std::ranges::find(inputs_, node, &Port::node) - inputs_.begin());
}

bool Graph::has_parameters(const Layer& layer) const {
  return std::any_of(
      nodes_.begin() + layer.nodes.begin, nodes_.begin() + layer.nodes.end,
      [](const Node& node) { return std::ranges::any_of(node.parameters, &Parameter::is_stored); });
}

Index Graph::multiply_adds(const Layer& layer) const {
  Index total = 0;
  for (Index i = layer.nodes.begin; i < layer.nodes.end; ++i) {
    total += nodes_[i].operation->multiply_adds();
  }
  return total;
}

void Graph::keep_memory_order(int flatten, const std::vector<int>& readers) {
  nodes_[flatten].memory_order = true;
  const Shape& image = nodes_[nodes_[flatten].inputs.front()].shape;
  for (const int reader : readers) nodes_[reader].parameters.front().filter = image;
}

}  // namespace covey
