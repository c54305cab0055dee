/// The calls that a trace is made of. Python builds all else from these.
#pragma once

#include "base/property.hpp"
#include "tracing/operations.hpp"

namespace covey::tracing {

/// Refuses a table that lacks the key.
const Property& member(const Property& table, std::string_view key);
Dims integers_of(const Property& list);

struct TracedCall {
  Tracer& tracer;
  std::vector<Optional> operands;
  Dims dims;  ///< of its result
  const Property& settings;

  const Value& operator[](std::size_t operand) const;
  Optional optional(std::size_t operand) const;
  Index integer(std::string_view key) const;
  double real(std::string_view key) const { return member(settings, key).real(); }
  const std::string& text(std::string_view key) const { return member(settings, key).text(); }
  Dims list(std::string_view key) const { return integers_of(member(settings, key)); }
  /// The settings, where they are those of a layer.
  Attributes attributes() const;
};

Value result_of(std::string_view operation, const TracedCall& call);

}  // namespace covey::tracing
