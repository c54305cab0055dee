#pragma once

#include <covey/covey.hpp>

#include "base/error.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "objective/scores.hpp"
#include "runtime/device.hpp"

namespace covey {

/// What the API throws. It keeps the exit status, in case the program lets it pass.
struct PublicError : v1::Error {
  PublicError(Status code, const std::string& message) : v1::Error(message), status(code) {}
  Status status;
};

}  // namespace covey

/// Between the public types and those inside. Here `Group` is the public one, and `covey::Group`
/// the other.
namespace covey::v1 {

/// What all the groups of one process share.
struct Process {
  RankResources resources;
  bool interrupted = false;  ///< whether a request to stop has cut some training short
};

struct Group::State {
  covey::Group ranks;
  std::shared_ptr<Process> process;
};

struct detail::Access {
  template <class Handle>
  static auto& state(const Handle& handle) {
    return *handle.state_;
  }
  static Group group(const covey::Group& ranks, const std::shared_ptr<Process>& process) {
    return Group(std::make_shared<Group::State>(Group::State{ranks, process}));
  }
};

/// Runs the body of a public function. Agreed errors become public ones.
template <class Body>
auto serve(Phase phase, Body body) {
  struct Return {
    ~Return() { enter_phase(Phase::program, 0); }
  } const afterwards;
  enter_phase(phase, 0);
  try {
    return body();
  } catch (const AgreedError& error) {
    throw PublicError(error.status(), error.what());
  }
}

/// Sets `known` from `given`, or refuses in the name of `function`. Collective.
void set_options(const covey::Group& ranks, const std::string& function, const Options& given,
                 const covey::Options& known);

inline Scores by_name(const covey::Scores& scores) {
  Scores named;
  for (const ScoreKind& kind : kinds_in({&scores, 1})) named[kind.key()] = scores[kind];
  if (scores.exist()) named["samples"] = static_cast<double>(scores.samples);
  return named;
}

/// A log that has only the chief's warnings.
inline Log warnings_of(const covey::Group& ranks) {
  return {nullptr, false, ranks.is_chief() ? stderr : nullptr};
}

}  // namespace covey::v1
