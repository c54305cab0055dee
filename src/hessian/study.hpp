#pragma once

#include <memory>

#include "hdf5/bundle.hpp"
#include "hessian/product.hpp"
#include "hessian/settings.hpp"

namespace covey {

/// One question about a Hessian, answered from its products with vectors. It can be saved between
/// any two of them. Its calls are collective, and of a bundle's arrays only the chief's count.
class Study {
 public:
  virtual ~Study() = default;

  virtual bool finished() const = 0;
  virtual ProgressLine progress() const = 0;

  /// The vector to multiply next, on every rank.
  virtual void ask(std::span<double> vector) const = 0;
  virtual void take(std::span<const double> vector, std::span<const double> product) = 0;

  virtual void save(Bundle& state) const = 0;
  virtual void load(const Bundle& state) = 0;

  /// Once it is finished: adds the answer, under the names that the results file has.
  virtual void conclude(Bundle& results) = 0;
};

/// What a study is about.
struct Subject {
  const Group& group;
  const HessianProduct& hessian;
  const HessianSettings& settings;

  /// The uses of random numbers, each with a stream of its own. The values shape results.
  enum Stream : std::uint8_t { samples = 1, top, trace, density };
  static Random random(Index seed, Stream stream) {
    return Random(seed, Purpose::noise).branch(stream);
  }
};

std::unique_ptr<Study> study_top(const Subject& subject);
std::unique_ptr<Study> study_trace(const Subject& subject);
std::unique_ptr<Study> study_density(const Subject& subject);
std::unique_ptr<Study> study_full(const Subject& subject);

}  // namespace covey
