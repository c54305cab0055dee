#pragma once

#include "jobs/job.hpp"

namespace covey {

/// The file that sums up the records of all the jobs in a folder.
inline constexpr const char* kResultsJson = "/results.json";
/// The record and the log in a job's own folder.
inline constexpr const char* kResultJson = "/result.json";
inline constexpr const char* kJobLog = "/log.txt";

enum class JobState : std::uint8_t {
  waiting,  ///< it has not started
  stopped,
  done,
  diverged,  ///< a failure that the same options would only repeat
  failed,
  skipped,  ///< the job that it needs is not done
};

/// What became of a job, as in its result.json.
class JobRecord {
 public:
  /// `details` is an object.
  JobRecord(const Job& job, JobState state, const Json& details = Json::object({}));
  explicit JobRecord(const Json& json) : json_(json) {}

  /// What an earlier launch recorded, if that still stands; otherwise the job is waiting.
  /// Refuses a file that it does not understand.
  static JobRecord read(const Job& job);
  /// The same, whether or not it stands. The job needs only its name and folder.
  static JobRecord read_any(const Job& job);
  /// For a job that is known to be done. NFS may remember for a minute that its files were missing,
  /// so this waits until they show. Fails if they never do.
  static void await(const Job& job);
  static bool is_stored(const Job& job);
  /// Whether the folder has a record as earlier releases wrote them.
  static bool lacks_digest(const std::string& folder);
  static void remove(const Job& job);
  void write(const Job& job) const;

  std::string name() const { return json_.text_at("name").value_or(""); }
  JobState state() const;
  /// "done", "failed", and so on. A run that diverged has failed.
  std::string status() const { return json_.text_at("status").value_or(""); }
  bool has_failed() const { return state() == JobState::failed || state() == JobState::diverged; }
  /// Whether it scored a model on the test split, which must not choose among runs.
  bool is_of_test_split() const { return json_.text_at("split") == "test"; }
  std::string error() const { return json_.text_at("error").value_or(""); }
  /// NaN if it has none.
  double number(const std::string& key) const;
  /// Likewise.
  double top_eigenvalue() const;
  const Json& json() const { return json_; }

 private:
  Json json_;
};

}  // namespace covey
