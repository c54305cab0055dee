#include "jobs/job_queue.hpp"

#include <set>
#include <thread>
#include <utility>

#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

constexpr const char* kOpen = "open";

std::string awaited_flag(std::size_t job) { return fmt::format("awaited-{}", job); }
std::string undone_flag(std::size_t job) { return fmt::format("undone-{}", job); }

}  // namespace

std::vector<std::string> JobQueue::flags(std::span<const Job> jobs,
                                         std::span<const JobRecord> records) {
  std::set<std::string> flags{kOpen};
  for (const Job& job : jobs) {
    if (!job.needs) continue;
    const JobState state = records[*job.needs].state();
    if (state == JobState::waiting) flags.insert(awaited_flag(*job.needs));
    if (state != JobState::done) flags.insert(undone_flag(*job.needs));
  }
  return {flags.begin(), flags.end()};
}

void JobQueue::close(const MessageFolder& messages) { messages.lower(kOpen); }

// Job i is kept for group i. Groups may differ in size, and so with a group for each job, as folds
// mostly have, no race decides how a result is rounded.
JobQueue::JobQueue(std::span<const Job> jobs, std::span<const JobRecord> records,
                   const Partition& groups, const MessageFolder& messages)
    : jobs_(jobs), messages_(messages) {
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (records[job].state() != JobState::waiting) continue;
    if (job >= groups.groups.size() || jobs[job].needs) {
      open_.push_back(job);
    } else if (std::cmp_equal(job, groups.mine)) {
      open_.push_front(job);
    }
  }
}

std::optional<std::size_t> JobQueue::take() {
  constexpr std::chrono::milliseconds kPause(100);
  const Waiting waiting;
  while (!stop_requested() && messages_.is_raised(kOpen)) {
    const std::optional<std::size_t> job = try_to_take();
    if (job || open_.empty()) return job;
    std::this_thread::sleep_for(kPause);
  }
  close(messages_);
  return std::nullopt;
}

std::optional<std::size_t> JobQueue::try_to_take() {
  std::set<std::size_t> under_way;  // spares the file system, when many jobs need the same one
  for (auto next = open_.begin(); next != open_.end();) {
    const std::size_t job = *next;
    const auto& needs = jobs_[job].needs;
    if (needs && (under_way.contains(*needs) || messages_.is_raised(awaited_flag(*needs)))) {
      under_way.insert(*needs);
      ++next;
      continue;
    }
    next = open_.erase(next);
    if (messages_.claim(fmt::format("taken-{}", job))) return job;
  }
  return std::nullopt;
}

void JobQueue::end(std::size_t job, JobState state) const {
  if (state == JobState::done) messages_.lower(undone_flag(job));
  messages_.lower(awaited_flag(job));
}

bool JobQueue::is_done(std::size_t job) const { return !messages_.is_raised(undone_flag(job)); }

}  // namespace covey
