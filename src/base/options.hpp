#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace covey {

struct Property;

/// One option, tied to the variable that it sets. The same list of them serves flags, help,
/// configuration files, run.toml and the check that a run continues unchanged.
struct Option {
  std::string name;         ///< without the dashes
  std::string placeholder;  ///< for its value in help; empty for a switch
  std::string help;
  std::function<void(const std::string&)> set;  ///< refuses a bad value
  std::function<std::string()> get;             ///< empty while it has no value
  bool is_text = false;
  std::string implied;  ///< the value of the bare flag, if another may only follow an =
};

using Options = std::vector<Option>;

Options operator+(Options some, const Options& more);

/// `table` with `-` for `_` in its keys. Refuses a key that is then there twice.
Property dashed(Property table);

/// Sets options from a TOML table, whose keys may have `_` for `-` and whose lists are arrays or
/// text with commas.
void configure(const Property& table, const Options& options);
/// The options that have a value, as TOML that `configure` reads.
std::string to_toml(const Options& options);

/// The numbers that an option takes.
struct Interval {
  double least = 0;
  double below = std::numeric_limits<double>::infinity();
};

namespace option {

/// The names of an option and of its value, and what it does.
struct Label {
  std::string name, placeholder, help;
};

inline constexpr Index kMostWhole = std::numeric_limits<std::int32_t>::max();

/// "sgd|adam|adamw"
std::string alternatives(std::span<const std::string_view> names);

Option toggle(const std::string& name, const std::string& help, bool& target);
Option text(const Label& label, std::string& target);
Option list(const Label& label, std::vector<std::string>& target);
Option whole(const Label& label, Index& target, Index least, Index most = kMostWhole);
Option whole(const Label& label, std::optional<Index>& target, Index least,
             Index most = kMostWhole);
Option real(const Label& label, double& target, Interval allowed = {});
Option real(const Label& label, std::optional<double>& target, Interval allowed = {});
Option reals(const Label& label, std::vector<double>& target, Interval allowed);
/// Up to three lengths, as in 64 or 32x64x64.
Option sides(const Label& label, std::vector<Index>& target, Index most);
/// Seconds, written as "90", "90s", "10m" or "1.5h".
Option duration(const Label& label, double& target);
/// One of `names`, in any letter case.
Option choice(const std::string& name, const std::string& help, std::string& target,
              const std::vector<std::string_view>& names);
/// The same for a mode, whose `names` are constants in the order of its values.
template <class Mode>
  requires std::is_enum_v<Mode>
Option choice(const std::string& name, const std::string& help, Mode& target,
              std::span<const std::string_view> names) {
  return {
      name,
      alternatives(names),
      help,
      [=, &target](const std::string& text) { target = Mode(choose(text, names, "--" + name)); },
      [=, &target] { return std::string(name_of(target, names)); },
      true};
}
/// The same for a mode that need not be given.
template <class Mode>
Option choice(const std::string& name, const std::string& help, std::optional<Mode>& target,
              std::span<const std::string_view> names) {
  return {
      name,
      alternatives(names),
      help,
      [=, &target](const std::string& text) { target = Mode(choose(text, names, "--" + name)); },
      [=, &target] { return std::string(target ? name_of(*target, names) : ""); },
      true};
}

Index parse_whole(const std::string& name, const std::string& text, Index least, Index most);
double parse_duration(const std::string& name, const std::string& text);

}  // namespace option
}  // namespace covey
