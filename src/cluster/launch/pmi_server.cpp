#include "cluster/launch/pmi_server.hpp"

#include <random>
#include <sstream>
#include <utility>

#include "base/error.hpp"

namespace covey {
namespace {

/// Adds the fields of "a=1 b=2". The protocol allows no spaces in keys or values.
void read_fields(const std::string& text, std::map<std::string, std::string>& fields) {
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) fields[word.substr(0, equals)] = word.substr(equals + 1);
  }
}

}  // namespace

PmiServer::PmiServer(ProcessManager& manager) : manager_(manager) {
  if (const auto mapping = manager.ranks_by_node()) store_["PMI_process_mapping"] = *mapping;
}

std::string PmiServer::answer(const std::string& request) {
  Fields fields;
  read_fields(request, fields);
  const std::string& command = fields["cmd"];
  if (command == "init") return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n";
  if (command == "get_maxes") return "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024\n";
  if (command == "get_appnum") return "cmd=appnum appnum=0\n";
  if (command == "get_my_kvsname") return fmt::format("cmd=my_kvsname kvsname={}\n", job_name());
  if (command == "get_universe_size") {
    return fmt::format("cmd=universe_size size={}\n", manager_.size());
  }
  if (command == "put") return put(fields["key"], fields["value"]);
  if (command == "get") return get(fields["key"]);
  if (command == "barrier_in") return barrier();
  if (command == "finalize") {
    manager_.finalize();
    return "cmd=finalize_ack\n";
  }
  if (command != "abort") {
    fail("the PMIx bridge does not know MPI's request '{}'; launch with srun --mpi=pmi2", request);
  }
  manager_.abort(std::stoi(fields["exitcode"]));
  return "";
}

// MPICH names its shared memory after this, so it must differ from that of every other job, and of
// one that was killed and left its memory behind. Even Slurm's ids return, in a requeued job.
const std::string& PmiServer::job_name() {
  if (job_name_.empty()) {
    std::random_device random;
    job_name_ = manager_.gather_all(fmt::format("covey-{:x}-{:x}", random(), random())).front();
  }
  return job_name_;
}

std::string PmiServer::put(const std::string& key, const std::string& value) {
  store_[key] = value;
  unshared_ += fmt::format("{}={} ", key, value);
  return "cmd=put_result rc=0 msg=success\n";
}

std::string PmiServer::get(const std::string& key) const {
  const auto found = store_.find(key);
  if (found == store_.end()) return "cmd=get_result rc=-1 msg=key_not_found value=unknown\n";
  return fmt::format("cmd=get_result rc=0 msg=success value={}\n", found->second);
}

// A PMI-1 key is asked for without its owner's rank, which PMIx needs. So all ranks get all keys.
std::string PmiServer::barrier() {
  for (const std::string& puts : manager_.gather_all(std::exchange(unshared_, ""))) {
    read_fields(puts, store_);
  }
  return "cmd=barrier_out\n";
}

}  // namespace covey
