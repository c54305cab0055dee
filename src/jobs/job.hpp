#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/json.hpp"
#include "runtime/device.hpp"

namespace covey {

/// What a group needs to do a job. The logs are silent on all but the group's chief.
struct JobContext {
  const Device& device;
  Log& log;   ///< the job's own
  Log& news;  ///< reaches the world's log
};

/// A checked piece of work for one group of ranks, with a folder of its own.
struct Job {
  std::string name;
  std::string folder;
  std::string signature;  ///< of its options, its model and the fingerprints of its data
  std::string digest;     ///< of the rest of its data, and of its starting weights
  std::string product;    ///< the file that it makes, if any
  std::vector<std::string> byproducts;  ///< the names of others that it may leave in its folder
  std::optional<std::size_t> needs;     ///< an earlier job, whose product it reads
  DeviceSettings device;
  /// Gives the command's JSON, or nothing if it was stopped. Collective; its errors are agreed.
  std::function<std::optional<Json>(const JobContext&)> work;
};

/// How a command that runs many jobs ends.
struct JobsOutcome {
  Status status = Status::done;
  Json json;
  std::string failure;  ///< the message, if the status is a failure

  /// The status, or a failure as an exception. The JSON is worth printing before either.
  Status conclude() const {
    if (status == Status::failure) throw AgreedError(status, failure);
    return status;
  }
};

}  // namespace covey
