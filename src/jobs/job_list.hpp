#pragma once

#include <map>
#include <set>

#include "data/data_file.hpp"
#include "hessian/settings.hpp"
#include "inference/trained_model.hpp"
#include "jobs/elders.hpp"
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
  /// For jobs within `folder`. With `overwrite`, what theirs hold now does not matter.
  JobList(const Group& world, const std::string& folder, bool overwrite, WriteGuard guard);

  /// Each of these takes a job that has its name, folder, device and needs, and adds the rest.
  void add(Job job, Run run);
  void add(Job job, Inference evaluation);
  void add(Job job, HessianSettings settings);

  const std::vector<Job>& jobs() const { return jobs_; }
  /// Whether a job that trains writes a best.h5.
  bool has_best(std::size_t job) const { return products_.at(job).provenance.has_best(); }
  /// The first of those that train, as it will be trained.
  const Run& first_run() const { return *first_run_; }
  bool has_steps_left() const { return !unfinished_.empty(); }
  /// Whether an earlier release began the jobs.
  bool has_elders() const { return elders_.exist(); }

  /// Once all are added: claims the files in their folders. The guard that it returns knows all
  /// their inputs, on the chief.
  WriteGuard claim_files() const;
  /// For the chief that holds the folder.
  void save_memo() const;

 private:
  /// Weights that a job reads, which another job may have yet to make.
  struct Source {
    Description description;
    std::string signature, digest;
    Provenance provenance;
  };

  /// What runs that pose the same problem have in common.
  struct Posed {
    Snapshot heading;
    bool holds_out_unasked = false;
  };

  void prepare_run(const Job& job, Run& run);
  Snapshot heading_of(const Run& run);
  /// oneDNN settles on one for the life of a process. Without a `kept` one it takes the widest.
  void check_instruction_set(const Job& job, std::optional<InstructionSet> kept);
  void check_start(const Job& job, const Run& run, const Snapshot& heading);
  void check_init(const Job& job, const TrainSettings& settings, const Description& model);
  const Source& source_of(const Job& job, const std::string& run, bool best);
  /// Completes the choice for the job.
  SampleSet data_for(const Source& source, DataChoice& choice);

  const Group& world_;
  std::string folder_;
  bool overwrite_;
  WriteGuard guard_;   ///< as it was given, for each job
  WriteGuard inputs_;  ///< with all that any job reads, but for what another one makes
  Elders elders_;
  std::shared_ptr<ReadingMemo> memo_;
  InstructionSet instruction_set_{};  ///< of the first job, on this rank
  KeptImages images_;
  std::vector<Job> jobs_;
  std::optional<Run> first_run_;
  std::map<std::size_t, Source> products_;       ///< of the jobs that train
  std::set<std::size_t> new_runs_, unfinished_;  ///< among those, which start from step 0 or go on

  // A grid asks for the same things again and again.
  std::map<std::string, ModelFile> models_;
  std::map<std::string, StartingWeights> starts_;
  std::map<std::string, Posed> posed_;
  std::map<std::string, Source> files_;
  std::set<std::string> checked_inits_;
};

}  // namespace covey
