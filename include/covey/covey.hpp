#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

/// Covey's C++ API. Every function but the plain accessors is collective: all ranks of the group
/// call it, in the same order and from the thread that called run(). Objects are cheap handles,
/// which must not be used after run() has returned.
namespace covey::v1 {

/// Options by the names and in the spelling of the command line: {{"batch-size", "64"}}.
using Options = std::map<std::string, std::string>;

/// A failure that all ranks of a group throw together, such as a missing file or a run that
/// diverges. The group remains usable. Let any other exception pass: it may be on one rank only.
class Error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
  ~Error() override;
};

namespace detail {

struct Access;

template <class T>
concept Flat = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_array_v<T> &&
               !std::ranges::view<T>;
template <class T>
concept FlatSequence = Flat<typename T::value_type> && std::ranges::contiguous_range<T> &&
                       requires(T sequence) { sequence.resize(0); };

template <class T>
std::string to_bytes(const T& value) {
  if constexpr (Flat<T>) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  } else {
    return {reinterpret_cast<const char*>(value.data()), std::span(value).size_bytes()};
  }
}

template <class T>
T from_bytes(const std::string& bytes, T value) {
  if constexpr (Flat<T>) {
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  } else {
    value.resize(bytes.size() / sizeof value[0]);
    bytes.copy(reinterpret_cast<char*>(value.data()), std::span(value).size_bytes());
  }
  return value;
}

}  // namespace detail

/// What ranks can send each other: numbers, structs of them, and strings and vectors of those.
template <class T>
concept Plain = detail::Flat<T> || detail::FlatSequence<T>;

/// Ranks that work together.
class Group {
 public:
  int rank() const;
  int size() const;

  /// The ranks that give the same `color`, which is not negative, in their present order.
  Group split(int color) const;

  /// The value of rank `root`, on every rank.
  template <Plain T>
  T broadcast(const T& value, int root = 0) const {
    return detail::from_bytes(broadcast_bytes(detail::to_bytes(value), root), value);
  }

  /// The values of all ranks in their order, on every rank.
  template <Plain T>
  std::vector<T> gather(const T& value) const {
    std::vector<T> values;
    for (const std::string& bytes : gather_bytes(detail::to_bytes(value))) {
      values.push_back(detail::from_bytes(bytes, value));
    }
    return values;
  }

  /// The values of all ranks, combined in their order, on every rank.
  template <Plain T, class Combine = std::plus<>>
  T reduce(const T& value, Combine combine = {}) const {
    const std::vector<T> values = gather(value);
    T total = values.front();
    for (std::size_t i = 1; i < values.size(); ++i) total = combine(total, values[i]);
    return total;
  }

 private:
  friend detail::Access;
  struct State;
  explicit Group(std::shared_ptr<State> state);

  std::string broadcast_bytes(std::string bytes, int root) const;
  std::vector<std::string> gather_bytes(const std::string& bytes) const;

  std::shared_ptr<State> state_;
};

/// Starts the world, once in a process, and calls `program` on each of its ranks. Returns the exit
/// status. An exception that leaves `program` ends all ranks with one message.
/// Options: device, precision, exchange, recompute, threads, stall-timeout.
int run(const std::function<void(const Group& world)>& program, const Options& options = {});

/// Numbers in the caller's memory, with the last axis varying fastest. It does not copy them.
struct ArrayView {
  enum class Kind : std::uint8_t { natural, integer, real };

  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double))
  ArrayView(const Values& values, std::vector<std::size_t> sides)
      : bytes(std::as_bytes(std::span(values))),
        shape(std::move(sides)),
        kind(std::is_floating_point_v<T> ? Kind::real
             : std::is_signed_v<T>       ? Kind::integer
                                         : Kind::natural),
        value_bytes(sizeof(T)) {}

  std::span<const std::byte> bytes;
  std::vector<std::size_t> shape;
  Kind kind;
  std::size_t value_bytes;
};

/// Data that means what the same arrays would mean in a file. All ranks give all of it, and the
/// call that takes it makes one copy on each node.
struct Samples {
  ArrayView inputs;
  std::optional<ArrayView> targets = std::nullopt;
  /// Further arrays, which the options images, labels and sample-weights name. There the two above
  /// are "inputs" and "targets".
  std::map<std::string, ArrayView> more = {};
};

/// Parameters and running statistics, by the names and in the layouts of model.h5.
struct Tensor {
  std::vector<std::size_t> shape;
  std::vector<float> values;
};
using Weights = std::map<std::string, Tensor>;

/// The scores that there are, by their names in `covey eval --json`: "loss", "accuracy", ..., and
/// "samples".
using Scores = std::map<std::string, double>;

struct Epoch {
  std::int64_t number = 0;  ///< from 1
  Scores train;
  Scores validation;  ///< empty without such data
};

/// Does what `covey train` does with these options, of which model, data and out are required.
/// `after_epoch` runs on every rank, and stops the run if it returns false on any. Returns whether
/// the run is finished; if not, it has a checkpoint and the same call continues it.
bool train(const Group& group, const Options& options,
           const std::function<bool(const Epoch&)>& after_epoch = {});

/// The same on samples in memory, so without the option data.
bool train(const Group& group, const Options& options, const Samples& training,
           const std::optional<Samples>& validation = std::nullopt,
           const std::function<bool(const Epoch&)>& after_epoch = {});

class Data;

/// Trained weights on a group's devices.
class Model {
 public:
  /// `run` is a run folder, a saved model or a checkpoint.
  /// Options: best, exact, instruction-set.
  Model(const Group& group, const std::string& run, const Options& options = {});

  /// Options, here and below: batch-size.
  Scores evaluate(const Data& data, const Options& options = {}) const;
  /// The probabilities, values or masks of `covey predict`, end to end. Of several outputs, the
  /// option `output` names one.
  std::vector<double> predict(const Data& data, const Options& options = {}) const;

  Weights weights() const;
  /// Replaces the tensors that are given, for all handles of this model. Rank 0's values count.
  void set_weights(const Weights& weights);
  /// Writes a saved model with the present weights, which serves as a run or as `init`. It replaces
  /// no file but one that it wrote itself, unless the option `overwrite` is "true".
  void save(const std::string& path, const Options& options = {}) const;

 private:
  friend detail::Access;
  struct State;
  std::shared_ptr<State> state_;
};

/// Samples and their targets, for any model with the same input and task as the one given.
class Data {
 public:
  /// Options: those with which `covey eval` reads its data, such as split.
  Data(const Model& model, const std::string& path, const Options& options = {});
  /// Without targets, it serves only to predict. Options: images, labels, sample-weights, layout,
  /// pixel-scale, accept-scales.
  Data(const Model& model, const Samples& samples, const Options& options = {});

 private:
  friend detail::Access;
  struct State;
  std::shared_ptr<State> state_;
};

/// The Hessian of a model's mean loss over data. A vector holds the layers in the model's order,
/// each as its weight and then its bias, in the layouts of model.h5.
class Hessian {
 public:
  /// Options: layers, batch-size, as in `covey hessian`.
  Hessian(const Model& model, const Data& data, const Options& options = {});

  std::size_t size() const;
  /// `vector` must be the same on all ranks, and so is the product.
  std::vector<double> multiply(std::span<const double> vector) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace covey::v1

// Inside the library, these names in namespace covey belong to other types.
#ifndef COVEY_BUILDING_LIBRARY
namespace covey {
using namespace v1;
}
#endif
