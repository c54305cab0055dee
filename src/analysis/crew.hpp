#pragma once

#include <map>

#include "analysis/job_queue.hpp"

namespace covey {

/// One group's part in a campaign: it takes job after job. Its arguments must outlive it.
class Crew {
 public:
  using Records = std::map<std::size_t, JobRecord>;

  Crew(std::span<const Job> jobs, std::span<const JobRecord> records, const Partition& groups,
       const Board& board, const Seat& seat);

  /// Works until no job is left or a stop is requested. A job's failure is only recorded; a failure
  /// of the board is thrown. Collective over the group.
  void work();

  /// Of the jobs that it took, on the group's chief.
  const Records& records() const { return records_; }

 private:
  std::optional<std::size_t> take();
  bool is_done(const Job& job) const;
  JobRecord attempt(const Job& job, Log& news) const;
  JobRecord record_of(const Job& job, Log& news) const;
  std::optional<Json> carry_out(const Job& job, Log& news) const;

  std::span<const Job> jobs_;
  const Group& group_;
  int number_;
  const Board& board_;
  const Seat& seat_;
  std::vector<std::string> hosts_;
  JobQueue queue_;
  Records records_;
};

}  // namespace covey
