#pragma once

#include <map>

#include "jobs/job_queue.hpp"

namespace covey {

/// One group of ranks, taking job after job from the queue. Its arguments must outlive it.
class Worker {
 public:
  using Records = std::map<std::size_t, JobRecord>;

  Worker(std::span<const Job> jobs, std::span<const JobRecord> records, const Partition& groups,
         const MessageFolder& messages, const RankResources& resources);

  /// Works until no job is left or a stop is requested. A job's failure is only recorded; a failure
  /// of the message folder is thrown. Collective over the group.
  void work();

  /// Of the jobs that it took, on the group's chief.
  const Records& records() const { return records_; }

 private:
  std::optional<std::size_t> take();
  bool is_done(std::size_t job) const;
  JobRecord attempt(const Job& job, Log& news) const;
  JobRecord record_of(const Job& job, Log& news) const;
  std::optional<Json> carry_out(const Job& job, Log& news) const;

  std::span<const Job> jobs_;
  const Group& group_;
  int number_;
  const MessageFolder& messages_;
  const RankResources& resources_;
  std::vector<std::string> hosts_;
  JobQueue queue_;
  Records records_;
};

}  // namespace covey
