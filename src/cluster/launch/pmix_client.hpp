#pragma once

#include "cluster/launch/pmi_server.hpp"
#include "cluster/launch/pmix_abi.hpp"

namespace covey {

/// A PMIx launcher, reached through the site's libpmix: the file that COVEY_PMIX_LIBRARY names,
/// else the one that the loader finds.
class PmixClient final : public ProcessManager {
 public:
  /// Loads the library and connects, or refuses the launch with the remedy.
  PmixClient();

  int rank() const { return static_cast<int>(self_.rank); }
  int size() const override { return size_; }
  std::optional<std::string> ranks_by_node() const override;
  std::vector<std::string> gather_all(const std::string& text) override;
  void finalize() override;
  void abort(int status) override;

 private:
  template <class Function>
  Function* function(const char* name) const;
  void check(pmix::Status status, const char* what) const;
  std::optional<std::string> find(std::uint32_t rank, const char* key) const;
  std::string get(std::uint32_t rank, const char* key) const;

  void* library_;
  pmix::Process self_{};
  int size_ = 0;
  int gathers_ = 0;
};

}  // namespace covey
