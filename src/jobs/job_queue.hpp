#pragma once

#include <list>
#include <span>

#include "cluster/partition.hpp"
#include "jobs/job_record.hpp"
#include "jobs/message_folder.hpp"

namespace covey {

/// The waiting jobs, as one group's chief sees them. Each goes to exactly one group, in their
/// order, except that a job is passed over until the one that it needs has ended.
class JobQueue {
 public:
  /// The flags that the message folder must start with.
  static std::vector<std::string> flags(std::span<const Job> jobs,
                                        std::span<const JobRecord> records);

  /// From now on no group takes a job, or waits for one.
  static void close(const MessageFolder& messages);

  JobQueue(std::span<const Job> jobs, std::span<const JobRecord> records, const Partition& groups,
           const MessageFolder& messages);

  /// Waits for a job that can start. Nothing once all are taken, or a stop is requested.
  std::optional<std::size_t> take();
  /// Lets the jobs that need this one start.
  void end(std::size_t job, JobState state) const;
  /// Of a job that another needs, once it has ended.
  bool is_done(std::size_t job) const;

 private:
  std::optional<std::size_t> try_to_take();

  std::span<const Job> jobs_;
  const MessageFolder& messages_;
  std::list<std::size_t> open_;  ///< those not known to be taken
};

}  // namespace covey
