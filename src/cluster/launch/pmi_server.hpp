#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace covey {

/// What a launcher does for the processes of a job.
class ProcessManager {
 public:
  virtual ~ProcessManager() = default;

  virtual int size() const = 0;
  /// Which ranks share a node, in the notation of PMI_process_mapping, if the launcher says.
  virtual std::optional<std::string> ranks_by_node() const = 0;
  /// Every rank's text, in rank order. Collective.
  virtual std::vector<std::string> gather_all(const std::string& text) = 0;
  virtual void finalize() = 0;
  virtual void abort(int status) = 0;
};

/// The server's side of the PMI-1 wire protocol, for the one MPICH in this process.
class PmiServer {
 public:
  explicit PmiServer(ProcessManager& manager);

  /// The line that answers the line `request`; empty for an abort, which has no answer.
  std::string answer(const std::string& request);

 private:
  using Fields = std::map<std::string, std::string>;

  const std::string& job_name();
  std::string put(const std::string& key, const std::string& value);
  std::string get(const std::string& key) const;
  std::string barrier();

  ProcessManager& manager_;
  std::string job_name_;
  Fields store_;
  std::string unshared_;  ///< the puts since the last barrier, as fields
};

}  // namespace covey
