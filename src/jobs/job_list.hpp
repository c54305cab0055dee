#pragma once

#include <map>
#include <set>

#include "data/data_file.hpp"
#include "hessian/settings.hpp"
#include "inference/trained_model.hpp"
#include "jobs/job.hpp"
#include "train/train.hpp"

namespace covey {

/// Gives one of many runs its own folder, for its timeline too.
void move_to(const std::string& folder, Run& run);

/// Turns options into jobs, and refuses now whatever a job would refuse when it starts. It writes
/// nothing. The data that it reads for this stays with it, so that the jobs share one copy on each
/// node. All its calls are collective.
class JobList {
 public:
  /// With `overwrite`, what the jobs' folders hold now does not matter.
  JobList(const Group& world, bool overwrite) : world_(world), overwrite_(overwrite) {}

  /// Each of these takes a job that has its name, folder, device and needs, and adds the rest.
  void add(Job job, Run run);
  void add(Job job, const Inference& evaluation);
  void add(Job job, HessianSettings settings);

  const std::vector<Job>& jobs() const { return jobs_; }
  /// Whether a job that trains has validation data.
  bool validates(std::size_t job) const {
    return !products_.at(job).provenance.validation_data.empty();
  }

 private:
  /// Weights that a job reads, which another job may have yet to make.
  struct Source {
    Description description;
    std::string signature;
    Provenance provenance;
  };

  Snapshot heading_of(const Run& run);
  /// oneDNN settles on one for the life of a process. Without a `kept` one it takes the widest.
  void check_instruction_set(const Job& job, std::optional<InstructionSet> kept);
  void check_start(const Job& job, const TrainSettings& settings, const Snapshot& heading);
  void check_init(const Job& job, const TrainSettings& settings, const Description& model);
  const Source& source_of(const Job& job, const std::string& run, bool best);
  Dataset data_for(const Source& source, const DataChoice& choice) const;

  const Group& world_;
  bool overwrite_;
  std::optional<bool> splits_at_random_;  ///< known from the first run on
  InstructionSet instruction_set_{};      ///< of the first job, on this rank
  KeptImages images_;
  std::vector<Job> jobs_;
  std::map<std::size_t, Source> products_;  ///< of the jobs that train
  std::set<std::size_t> new_runs_;  ///< those of them that start from step 0; only on the chief

  // A grid asks for the same things again and again.
  std::map<std::string, ModelFile> models_;
  std::map<std::string, Snapshot> headings_;
  std::map<std::string, Source> files_;
  std::set<std::string> checked_inits_;
};

}  // namespace covey
