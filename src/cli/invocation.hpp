#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/options.hpp"
#include "base/write_guard.hpp"
#include "cluster/group.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {

class Invocation;

struct Command {
  std::string_view name;
  std::string_view usage;  ///< what follows the name
  std::string_view purpose;
  std::string_view example;
  Status (*run)(Invocation&);
};

/// Options under one heading of the help.
struct OptionGroup {
  std::string heading;
  Options options;
};

/// What a command takes.
struct Interface {
  std::vector<OptionGroup> groups;
  std::vector<std::string> required;  ///< the names of options
  std::string* operand = nullptr;     ///< the one argument without a flag, if it takes one
  std::vector<std::string>* more_operands = nullptr;  ///< any after that, if it takes them
};

/// One command as the user typed it, with the ranks that run it and their log.
class Invocation {
 public:
  Invocation(const Command& command, std::span<const char* const> arguments, const Group& world)
      : command_(command), arguments_(arguments), world_(world) {}

  /// Sets the options from --config and then the flags. False if it printed the help instead.
  /// Collective.
  bool parse(Interface interface);

  const Group& world() const { return world_; }
  Log& log() { return *log_; }

  /// One that knows of --config.
  WriteGuard guard(bool overwrite) const;

  /// With --json, prints the command's result.
  void answer(const Json& result) const;

 private:
  enum class ProgressStyle : std::uint8_t { automatic, bar, plain };

  Options common_options();

  const Command& command_;
  std::span<const char* const> arguments_;  ///< from the command's name on
  const Group& world_;
  std::optional<Log> log_;
  bool json_ = false;
  bool help_ = false;
  std::string config_;
  ProgressStyle progress_ = ProgressStyle::automatic;
  double stall_timeout_ = kDefaultStallTimeout;
};

}  // namespace covey
