#include "jobs/worker.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "base/clock.hpp"
#include "base/full_disk.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "jobs/news.hpp"
#include "train/divergence.hpp"

namespace covey {
namespace {

std::vector<std::string> hosts_of(const Group& group) {
  const std::vector<std::string> all = group.gather_all(host_name());
  const std::set distinct(all.begin(), all.end());
  return {distinct.begin(), distinct.end()};
}

JobRecord failure(const Job& job, const Error& error) {
  return {job, is_divergence(error) ? JobState::diverged : JobState::failed,
          Json::object({{"error", error.what()}})};
}

void announce(const Job& job, const JobRecord& record, Log& news) {
  if (record.error().empty()) {
    news.line("{}  {} after {}", job.name, record.status(),
              duration_text(record.number("seconds")));
  } else {
    news.line("{}  {}: {}", job.name, record.status(), record.error());
  }
}

}  // namespace

Worker::Worker(std::span<const Job> jobs, std::span<const JobRecord> records,
               const Partition& groups, const MessageFolder& messages,
               const RankResources& resources)
    : jobs_(jobs),
      group_(groups.group),
      number_(groups.mine),
      messages_(messages),
      resources_(resources),
      hosts_(hosts_of(group_)),
      queue_(jobs, records, groups, messages) {}

void Worker::work() {
  const LogFile file = open_log_file(group_, news_path(messages_, number_));
  Log news(file.get(), false, file.get());
  while (const std::optional<std::size_t> next = take()) {
    const JobRecord record = attempt(jobs_[*next], news);
    announce(jobs_[*next], record, news);
    if (!group_.is_chief()) continue;
    records_.emplace(*next, record);
    queue_.end(*next, record.state());
  }
}

std::optional<std::size_t> Worker::take() {
  enter_phase(Phase::loading, 0);
  // Each rank judges for itself when the allocation is about to end.
  if (group_.max(stop_requested() ? 1 : 0) > 0) JobQueue::close(messages_);
  std::optional<std::size_t> job;
  group_.on_chief([&] { job = queue_.take(); });
  resume_stop_polling();
  return group_.broadcast_value(job);
}

bool Worker::is_done(std::size_t job) const {
  bool done = false;
  group_.on_chief([&] {
    done = queue_.is_done(job);
    if (done) JobRecord::await(jobs_[job]);
  });
  return group_.broadcast_value(done);
}

JobRecord Worker::attempt(const Job& job, Log& news) const {
  if (job.needs && !is_done(*job.needs)) {
    const std::string why = fmt::format("it needs {}, which is not done", jobs_[*job.needs].name);
    return {job, JobState::skipped, Json::object({{"error", why}})};
  }
  news.line("{}  starts on {} of {}", job.name, counted(group_.size(), "rank"),
            fmt::join(hosts_, ", "));
  const double started = seconds_since_1970();
  const Stopwatch clock;
  JobRecord record = record_of(job, news);
  const Json circumstances = Json::object({{"group", number_},
                                           {"ranks", group_.size()},
                                           {"hosts", Json::array({hosts_.begin(), hosts_.end()})},
                                           {"started", started},
                                           {"seconds", clock.seconds()}});
  record = JobRecord(record.json().with(circumstances));
  try {
    group_.on_chief([&] { record.write(job); });
  } catch (const AgreedError& error) {
    if (record.state() != JobState::failed) return failure(job, error);
  }
  return record;
}

JobRecord Worker::record_of(const Job& job, Log& news) const {
  try {
    const std::optional<Json> result = carry_out(job, news);
    return result ? JobRecord(job, JobState::done, *result) : JobRecord(job, JobState::stopped);
  } catch (const AgreedError& error) {
    return failure(job, error);
  } catch (const std::exception& exception) {
    if (group_.size() > 1) throw;  // the others may be waiting for this rank
    return failure(job, as_error(exception));
  }
}

// Each job opens the device anew, so nothing that a job leaves behind can reach the next.
std::optional<Json> Worker::carry_out(const Job& job, Log& news) const {
  group_.on_chief([&] {
    if (const auto error = create_folder(job.folder))
      fail("cannot make {}: {}", job.folder, error.message());
    JobRecord::remove(job);
  });
  const LogFile file = open_log_file(group_, job.folder + kJobLog);
  Log log(file.get(), false, news.warnings());
  RankResources resources = resources_;
  resources.settings = job.device;
  return job.work({open_device(group_, resources, log), log, news});
}

}  // namespace covey
