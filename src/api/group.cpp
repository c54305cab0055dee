#include "api/bridge.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/launch/world.hpp"

namespace covey::v1 {
namespace {

std::shared_ptr<Process> start(const covey::Group& world, const Options& options) {
  DeviceSettings device;
  double stall_timeout = kDefaultStallTimeout;
  covey::Options known = options_of(device);
  known.push_back(option::duration({"stall-timeout"}, stall_timeout));
  set_options(world, "run", options, known);
  set_stall_timeout(stall_timeout);
  catch_stop_signals();
  Log log = warnings_of(world);
  return std::make_shared<Process>(Process{claim_resources(world, device, log)});
}

Status run_program(const covey::Group& world, const std::function<void(const Group&)>& program,
                   const Options& options) {
  const std::shared_ptr<Process> process = start(world, options);
  enter_phase(Phase::program, 0);
  try {
    program(detail::Access::group(world, process));
  } catch (const PublicError& error) {
    // Its group has agreed on it, but perhaps not the world.
    throw covey::Error(error.status, error.what());
  }
  return world.max(process->interrupted ? 1 : 0) > 0 ? Status::stopped : Status::done;
}

}  // namespace

int run(const std::function<void(const Group&)>& program, const Options& options) {
  static bool has_run = false;
  if (std::exchange(has_run, true)) {
    throw Error("covey::run can be called only once in a process, since MPI starts only once");
  }
  return static_cast<int>(run_in_world(
      [&](const covey::Group& world) { return run_program(world, program, options); }));
}

Group::Group(std::shared_ptr<State> state) : state_(std::move(state)) {}

int Group::rank() const { return state_->ranks.rank(); }

int Group::size() const { return state_->ranks.size(); }

Group Group::split(int color) const {
  return serve(Phase::program, [&] {
    state_->ranks.agree([&] {
      if (color < 0) refuse("covey::Group::split: the color must not be negative, as {} is", color);
    });
    return detail::Access::group(state_->ranks.split(color), state_->process);
  });
}

std::string Group::broadcast_bytes(std::string bytes, int root) const {
  if (root < 0 || root >= size()) {
    throw PublicError(Status::usage,
                      fmt::format("covey::Group::broadcast: the root must be from 0 to {}, not {}",
                                  size() - 1, root));
  }
  state_->ranks.broadcast(bytes, root);
  return bytes;
}

std::vector<std::string> Group::gather_bytes(const std::string& bytes) const {
  return state_->ranks.gather_all(bytes);
}

}  // namespace covey::v1
