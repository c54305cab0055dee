#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "data/feeding/delivery.hpp"

namespace covey {

/// The Python processes that load samples beside this rank: python/covey/feeding/workers.py. They
/// take requests through pipes and answer through shared memory, and die with the thread that
/// started them.
class Workers {
 public:
  /// Those of this process, which serve all the data that one call of a script feeds. The first
  /// call starts them, and must be on the main thread.
  static Workers& of_rank(const std::string& python, const Manifest& manifest, int ranks_on_node);

  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  Index count() const { return std::ssize(channels_); }

  /// The next free worker gets this line. The result throws if it fails, dies or hangs.
  std::shared_future<Delivery> ask(std::string request, std::shared_ptr<const Unpack> unpack);

 private:
  class Channel;
  using Task = std::packaged_task<Delivery(Channel&)>;

  Workers(const std::string& python, const std::string& program, Index count);
  void serve(Channel& channel);

  std::vector<std::unique_ptr<Channel>> channels_;
  pid_t parent_ = 0;  ///< which has loaded the data, and forked the workers
  std::mutex mutex_;
  std::condition_variable has_news_;
  std::deque<Task> tasks_;
  std::atomic<bool> is_closing_ = false;
  std::vector<std::thread> threads_;  ///< one for each channel
};

}  // namespace covey
