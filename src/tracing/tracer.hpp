/// The front end that importers share. They repeat a model's operations on Values, which have the
/// framework's own shapes, and the Tracer writes Covey's layers for them. It chooses the layouts,
/// folds constants, and makes one layer of an activation or a norm that is spelled out.
///
///   Tracer tracer(builder);
///   const Value x = tracer.value_of(input);                       // (batch, tokens, width)
///   const Value q = linear(x, tracer.weight({"query", array}));   // see operations.hpp
///   const int output = tracer.layer_of(softmax(matmul(q, transpose(x, {0, 2, 1})), -1));
///
/// What cannot be done is refused with a reason that begins with "it", for the operation.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "tracing/value.hpp"

namespace covey::tracing {

using Attributes = ImportedLayer::Attributes;

class Tracer {
 public:
  /// A literal source has a batch that is a prime, which divides no side that does not follow it.
  /// It also says itself what holds only in training. Of others, both are guessed.
  enum class Reading : std::uint8_t { guessing, literal };

  /// Shapes are worked out for a batch of this size, but the layers take any.
  explicit Tracer(ModelBuilder& builder, Index batch = 2, Reading reading = Reading::guessing)
      : builder_(builder), batch_(batch), is_literal_(reading == Reading::literal) {}

  Index batch() const { return batch_; }
  bool is_literal() const { return is_literal_; }
  /// What a layer of the builder computes, after an axis for the batch unless it is shared.
  Value value_of(int layer);
  /// The reverse: a layer whose shape is x's without the batch, which must be its first axis.
  int layer_of(const Value& x);
  /// It has the shape of `stored.array`, and its `axes` are left to the tracer. Weights of one name
  /// are one parameter.
  Value weight(ImportedParameter stored);

  /// For a weight that is read in several ways: it gets a layer of its own, which all of them
  /// share.
  void keep_apart(const std::string& weight) { apart_.insert(weight); }

  /// From now on, layers without a name or weights are called by this and their type.
  void name_layers(std::string prefix) { prefix_ = std::move(prefix); }

  /// Has the model refuse inputs of another size than they were traced with.
  void build_size_in() { build_size_in(any_samples_); }

  // The rest is for the operations.

  int add(ImportedLayer layer);
  int add(const std::string& type, const std::vector<int>& inputs, Attributes attributes = {});
  /// Null for an input.
  const ImportedLayer* find(int layer) const { return builder_.find(layer); }
  Dims sides(int layer) const { return dims_of(builder_.shape(layer)); }
  bool is_shared(int layer) const { return builder_.is_shared(layer); }
  int readers(int layer) const;
  /// Refuses with this reason if another layer is to read it.
  void close(int layer, const std::string& reason) { closed_[layer] = reason; }
  bool is_closed(int layer) const { return closed_.contains(layer); }
  /// Some layer that has a value for each sample.
  int any_samples() const { return any_samples_; }

  /// Whether this side of a layer would be another for inputs of another size.
  bool is_free(int layer, Index axis) const;
  bool follows_size(int layer) const;
  /// Whether a side of a layer may be that of the whole batch, whose samples it pairs.
  bool may_be_batch(int layer, Index side) const {
    return is_literal_ ? side % batch_ == 0 : side == batch_ && pairing_.contains(layer);
  }
  /// Notes that a layer is right only at the present size, and returns it.
  int build_size_in(int layer);
  /// Notes what follows from a layer that depends on this number.
  double use(const Number& number);

  /// The layer that holds x's values in their order, and has the `wanted` shape.
  int holding(const Value& x, const Dims& wanted);
  /// Whether a layer can have x as a parameter of its own, rather than compute it. The `form` is
  /// the type of a layer with filters, and empty for a vector.
  bool can_take(const Value& x, const std::string& form = "") const;
  ImportedParameter take(const Value& x, const std::string& form = "");
  /// Notes that a weight is multiplied in, so that it must not be drawn anew as zeros.
  void note_factor(const Value& weight) { factors_.insert(weight.weight->name); }

 private:
  /// How a weight was first used.
  struct Taken {
    std::string form;
    View view;
    int layer = -1;  ///< of the type `parameter`, if it has one
  };

  int constant_layer(const Value& x, const Dims& wanted);
  Value from_parameter(const Value& x, const Dims& wanted);
  int rearrange(const Value& x, const Dims& wanted);
  int regroup(const Value& x, const Dims& wanted);

  ModelBuilder& builder_;
  Index batch_;
  bool is_literal_;
  std::string prefix_;
  int any_samples_ = -1;
  Index constant_values_ = 0, tied_values_ = 0;
  std::map<std::string, int> counts_;
  std::map<std::string, Taken> taken_;
  std::set<std::string> apart_, factors_;
  std::set<int> pairing_;
  std::map<int, int> readers_;
  std::map<int, bool> follows_size_;
  std::map<int, std::string> closed_;
  std::map<std::tuple<int, View::Move, Dims>, int> rearranged_;
};

}  // namespace covey::tracing
