#include "runtime/mpi_sums.hpp"

#include <algorithm>

#include "runtime/staging.hpp"

namespace covey {
namespace {

Request start_sum(const Group& group, const Tensor& values) {
  return group.start_sum(values.data<std::byte>(), values.size, values.type);
}

class HostSums final : public Sums {
 public:
  explicit HostSums(Group group) : group_(std::move(group)) {}

  Kernel sum(const Tensor& values) override {
    return [this, values] { start_sum(group_, values).wait(); };
  }

  Kernel start(const Tensor& values) override {
    pending_.reserve(++starts_);
    return [this, values] { pending_.push_back(start_sum(group_, values)); };
  }

  Kernel finish() override {
    return [this] {
      for (Request& request : pending_) request.wait();
      pending_.clear();
    };
  }

  void progress() override {
    std::erase_if(pending_, [](Request& request) { return request.done(); });
  }

 private:
  Group group_;
  std::size_t starts_ = 0;
  std::vector<Request> pending_;
};

class StagedSums final : public Sums {
 public:
  StagedSums(Backend& backend, Group group) : backend_(backend), group_(std::move(group)) {}

  Kernel sum(const Tensor& values) override {
    return [this, values, staged = staging_for(values)] {
      backend_.copy(values, staged);
      wait_for(backend_, backend_.fence());
      start_sum(group_, staged).wait();
      backend_.copy(staged, values);
    };
  }

  Kernel start(const Tensor& values) override {
    pending_.reserve(++starts_);
    return [this, values, staged = staging_for(values)] {
      backend_.copy(values, staged);
      pending_.push_back({values, staged, backend_.fence()});
    };
  }

  // By now all of backward is queued, so the device works on while the host sums what has arrived.
  Kernel finish() override {
    return [this] {
      for (const auto& [values, staged, arrived] : pending_) {
        wait_for(backend_, arrived);
        start_sum(group_, staged).wait();
        backend_.copy(staged, values);
      }
      pending_.clear();
    };
  }

  void progress() override {}

 private:
  struct Pending {
    Tensor values, staged;
    Fence arrived;
  };

  /// The programs for different batch sizes sum the same tensors, and share their staging memory.
  Tensor staging_for(const Tensor& values) {
    const auto same = [&](const auto& entry) {
      const Tensor& known = entry.first;
      return known.data<std::byte>() == values.data<std::byte>() && known.size == values.size &&
             known.type == values.type;
    };
    if (const auto found = std::ranges::find_if(staging_, same); found != staging_.end()) {
      return found->second.tensor();
    }
    return staging_.emplace_back(values, backend_.allocate_staging(values.size, values.type))
        .second.tensor();
  }

  Backend& backend_;
  Group group_;
  std::size_t starts_ = 0;
  std::vector<std::pair<Tensor, Buffer>> staging_;
  std::vector<Pending> pending_;
};

}  // namespace

std::unique_ptr<Sums> make_mpi_sums(Backend& backend, const Group& group) {
  // One rank's sums are its own values, so nothing needs to reach the host.
  if (backend.traits().on_host || group.size() == 1) return std::make_unique<HostSums>(group);
  return std::make_unique<StagedSums>(backend, group);
}

}  // namespace covey
