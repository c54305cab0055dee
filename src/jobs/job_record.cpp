#include "jobs/job_record.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <thread>

#include "base/files.hpp"
#include "base/stopwatch.hpp"
#include "cluster/group.hpp"

namespace covey {
namespace {

constexpr Index kFormatVersion = 1;
constexpr std::size_t kMostBytes = 1 << 24;
constexpr std::array kStatuses{"waiting", "stopped", "done", "failed", "failed", "skipped"};

std::string path_of(const Job& job) { return job.folder + kResultJson; }

Json read_stored(const std::string& path) {
  const Json file = Json::parse(read_file(path, kMostBytes));
  const std::optional<Index> version = file.integer_at("format_version");
  if (version > kFormatVersion) {
    refuse("{} is from a later release of Covey; upgrade, or use --overwrite", path);
  }
  if (!version || !file.at("result").text_at("status")) {
    refuse("{} is damaged or not Covey's; move it away, or use --overwrite", path);
  }
  return file;
}

JobRecord record_in(const Json& file, const Job& job) {
  return JobRecord(
      file.at("result").with(Json::object({{"name", job.name}})));  // it may be renamed
}

}  // namespace

JobRecord::JobRecord(const Job& job, JobState state, const Json& details)
    : json_(Json::object({{"name", job.name},
                          {"status", kStatuses.at(static_cast<std::size_t>(state))},
                          {"diverged", Json::boolean(state == JobState::diverged)}})
                .with(details)) {}

JobRecord JobRecord::read(const Job& job) {
  if (!is_stored(job)) return {job, JobState::waiting};
  const Json file = read_stored(path_of(job));
  const JobRecord record = record_in(file, job);
  const bool settled =
      record.state() == JobState::diverged ||
      (record.state() == JobState::done && (job.product.empty() || exists(job.product)));
  // Earlier releases stored no digest.
  const bool is_of_job = file.text_at("signature") == job.signature &&
                         file.text_at("digest").value_or(job.digest) == job.digest;
  return settled && is_of_job ? record : JobRecord(job, JobState::waiting);
}

JobRecord JobRecord::read_any(const Job& job) {
  return is_stored(job) ? record_in(read_stored(path_of(job)), job)
                        : JobRecord(job, JobState::waiting);
}

void JobRecord::await(const Job& job) {
  constexpr double kPatience = 300;
  for (const Stopwatch waited; !is_stored(job) || (!job.product.empty() && !exists(job.product));) {
    if (waited.seconds() > kPatience)
      fail("{} is done, but its files do not show on {}", job.folder, host_name());
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

bool JobRecord::is_stored(const Job& job) { return exists(path_of(job)); }

bool JobRecord::lacks_digest(const std::string& folder) {
  if (!exists(folder + kResultJson)) return false;
  const Json file = Json::parse(read_file(folder + kResultJson, kMostBytes));
  return file.text_at("signature") && file.text_at("digest").value_or("").empty();
}

void JobRecord::remove(const Job& job) {
  if (is_stored(job)) std::filesystem::remove(path_of(job));
}

void JobRecord::write(const Job& job) const {
  const Json file = Json::object({{"format_version", kFormatVersion},
                                  {"signature", job.signature},
                                  {"digest", job.digest},
                                  {"result", json_}});
  write_atomically(path_of(job), file.text() + '\n');
}

JobState JobRecord::state() const {
  if (status() == "failed") {
    return json_.at("diverged").text() == "true" ? JobState::diverged : JobState::failed;
  }
  const auto* known = std::ranges::find(kStatuses, status());
  return known == kStatuses.end() ? JobState::waiting
                                  : static_cast<JobState>(known - kStatuses.begin());
}

double JobRecord::number(const std::string& key) const {
  return json_.at(key).number().value_or(NAN);
}

double JobRecord::top_eigenvalue() const {
  return json_.at("eigenvalues").at(0).number().value_or(NAN);
}

}  // namespace covey
