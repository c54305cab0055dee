#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/collective.hpp"
#include "base/type.hpp"

namespace covey {

class Bisection;

/// Blocks until then, but lets other processes have the core meanwhile.
void wait_until(const std::function<bool()>& condition);

/// A collective that has begun. Its memory belongs to it until it is done.
class Request {
 public:
  Request() = default;
  explicit Request(int handle) : handle_(handle), active_(true) {}
  explicit Request(std::shared_ptr<Bisection> bisection) : bisection_(std::move(bisection)) {}

  /// Moves the collective along without blocking.
  bool done();
  void wait() {
    wait_until([this] { return done(); });
  }

 private:
  int handle_ = 0;
  bool active_ = false;
  std::shared_ptr<Bisection> bisection_;
};

/// Ranks that work together. All of them must make the same calls in the same order.
/// A default Group is this process alone, and needs no MPI.
class Group {
 public:
  struct Communicator;

  Group() = default;
  explicit Group(std::shared_ptr<const Communicator> communicator);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_chief() const { return rank_ == 0; }

  /// The ranks that give the same `color`, in their present order.
  Group split(int color) const;
  /// The ranks that can share memory with this one.
  Group node() const;

  Request start_barrier() const;
  void barrier() const { start_barrier().wait(); }

  /// In place, on `count` values of type i32, f32 or f64.
  Request start(Collective what, void* values, std::size_t count, Type type) const;
  void sum(std::span<double> values) const;
  double sum(double value) const;
  double max(double value) const;

  /// These two concern only this rank and `other`. Their messages of one tag keep their order.
  Request start_send(const void* values, std::size_t count, Type type, int other,
                     int tag = 0) const;
  Request start_receive(void* values, std::size_t count, Type type, int other, int tag = 0) const;

  void broadcast(std::span<std::byte> bytes, int root = 0) const;
  void broadcast(std::string& text, int root = 0) const;
  void broadcast(std::vector<std::string>& texts, int root = 0) const;
  template <class T>
  void broadcast(std::vector<T>& values, int root = 0) const {
    values.resize(broadcast_value(values.size(), root));
    broadcast(std::as_writable_bytes(std::span(values)), root);
  }
  template <class T>
    requires std::is_trivially_copyable_v<T>
  T broadcast_value(T value, int root = 0) const {
    broadcast(std::as_writable_bytes(std::span(&value, 1)), root);
    return value;
  }

  /// Every rank's text, in rank order, on every rank.
  std::vector<std::string> gather_all(const std::string& text) const;
  /// Every rank's values end to end, in rank order, on the chief; nothing elsewhere.
  std::vector<float> gather(std::span<const float> values) const;
  std::string gather(const std::string& text) const;

  /// Runs `work`, which makes no collective calls, on every rank. If it throws on any, all throw
  /// an AgreedError with the first such rank's message.
  void agree(const std::function<void()>& work) const;
  /// The same, for work that only the chief does.
  void on_chief(const std::function<void()>& work) const;

  /// For the rest of src/cluster; null for a default Group.
  const Communicator* communicator() const { return communicator_.get(); }

 private:
  void share_failure(const std::function<void()>& work, bool name_rank) const;

  std::shared_ptr<const Communicator> communicator_;
  int rank_ = 0;
  int size_ = 1;
};

std::string host_name();

}  // namespace covey
