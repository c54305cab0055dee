#include "jobs/sweep/sweep_plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/options.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"

namespace covey {
namespace {

constexpr std::size_t kLongestName = 200;

bool is_plain(char c) { return c != '/' && c != '\\' && static_cast<unsigned char>(c) >= ' '; }

void check_is_plannable(const Property& item) {
  if (item.key == "device" || item.key == "threads" || item.key == "overwrite") {
    item.reject(fmt::format("{0} is the same for all runs; give it as --{0}", item.key));
  }
  if (item.key == "out") item.reject("out cannot be set: a run's folder is its name within --out");
  if (item.kind == Property::Kind::table) {
    item.reject(fmt::format(
        R"({} is a table, which only grid can be. A name with a dot needs quotes: [runs."lr0.1"])",
        item.key));
  }
}

/// The defaults, or one entry of [runs].
struct Section {
  Section() = default;
  explicit Section(const Property& table) : fixed(dashed(table)) {
    if (const Property* found = fixed.find("command")) command = *found;
    if (const Property* found = fixed.find("grid")) grid = dashed(*found);
    std::erase_if(fixed.items,
                  [](const Property& v) { return v.key == "command" || v.key == "grid"; });
    for (const Property& axis : grid.items) {
      if (axis.kind != Property::Kind::array || axis.items.empty()) {
        axis.reject(fmt::format("{} in a grid must be a list of values in brackets", axis.key));
      }
      if (fixed.find(axis.key) != nullptr) {
        axis.reject(fmt::format("{} has both a value and a grid", axis.key));
      }
    }
  }

  void allow_only(const std::vector<std::string>& keys) const {
    std::vector<std::string_view> names(keys.begin(), keys.end());
    for (const Property& item : grid.items) check_is_plannable(item);
    grid.allow_only(names);
    names.insert(names.end(), {"command", "grid"});  // only so that they can be suggested
    for (const Property& item : fixed.items) check_is_plannable(item);
    fixed.allow_only(names);
  }

  /// Takes over the defaults that are among `keys`, unless it sets them itself.
  void inherit(const Section& defaults, const std::vector<std::string>& keys) {
    const auto is_wanted = [&](const Property& item) {
      return std::ranges::count(keys, item.key) > 0 && fixed.find(item.key) == nullptr &&
             grid.find(item.key) == nullptr;
    };
    std::ranges::copy_if(defaults.fixed.items, std::back_inserter(fixed.items), is_wanted);
    std::ranges::copy_if(defaults.grid.items, std::back_inserter(grid.items), is_wanted);
  }

  Property fixed, grid;
  std::optional<Property> command;
};

/// What stands for each of an option's values in names: the value, the last part of a path, or
/// where those would not tell them apart, its place in the list.
std::vector<std::string> labels_of(const Property& axis) {
  constexpr std::size_t kLongestLabel = 60;
  std::set<std::string> values;
  std::vector<std::string> labels;
  for (const Property& value : axis.items) {
    std::string label = spelling_of(value);
    if (!values.insert(label).second) value.reject(fmt::format("{} has {} twice", axis.key, label));
    label.erase(label.find_last_not_of('/') + 1);
    label.erase(0, label.rfind('/') + 1);
    std::ranges::replace(label, ',', '+');
    labels.push_back(label.empty() ? "none" : label);
  }
  const bool fit = std::ranges::all_of(labels, [](const std::string& label) {
    return label.size() <= kLongestLabel && std::ranges::all_of(label, is_plain);
  });
  if (fit && std::set(labels.begin(), labels.end()).size() == labels.size()) return labels;
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = std::to_string(i + 1);
  return labels;
}

void check_size(const Section& section, Index so_far) {
  double points = 1;
  for (const Property& axis : section.grid.items) points *= static_cast<double>(axis.items.size());
  if (static_cast<double>(so_far) + points <= kMostRuns) return;
  section.fixed.reject(fmt::format("with {:.0f} here, the plan has more than the limit of {}",
                                   points, counted(kMostRuns, "run")));
}

std::vector<PlannedRun> points_of(const PlannedRun& whole, const Property& grid) {
  std::vector<PlannedRun> points{whole};
  for (const Property& axis : grid.items) {
    const std::vector<std::string> labels = labels_of(axis);
    for (const PlannedRun& coarse : std::exchange(points, {})) {
      for (std::size_t i = 0; i < labels.size(); ++i) {
        PlannedRun& point = points.emplace_back(coarse);
        point.name += fmt::format("_{}={}", axis.key, labels[i]);
        point.grid.items.emplace_back(axis.items[i]).key = axis.key;
        point.options.items.push_back(point.grid.items.back());
      }
    }
  }
  return points;
}

void check_names(const std::vector<PlannedRun>& runs) {
  std::set<std::string_view> taken{"results.csv", "results.json", "report.html"};
  for (const auto& [name, command, options, grid] : runs) {
    if (name.empty() || name.starts_with('.') || !std::ranges::all_of(name, is_plain)) {
      options.reject(fmt::format(
          "a run's name is that of its folder, so {} cannot be one: it must not be empty, begin "
          "with a dot, or hold a slash or a control character",
          toml_quoted(name)));
    }
    if (name.size() > kLongestName) {
      options.reject(fmt::format("the name {} is longer than {} bytes", name, kLongestName));
    }
    if (!taken.insert(name).second) options.reject(fmt::format("the name {} is taken", name));
  }
}

const Property& runs_of(const Property& plan) {
  const Property* runs = plan.find("runs");
  if (runs == nullptr || runs->kind != Property::Kind::table || runs->items.empty()) {
    (runs != nullptr ? *runs : plan).reject("a plan needs runs, each a table headed [runs.NAME]");
  }
  return *runs;
}

Section defaults_of(const Property& plan, const PlanCommands& commands) {
  for (const Property& item : plan.items) {
    if (item.key == "defaults" || item.key == "runs") continue;
    item.reject(fmt::format("{} belongs under [defaults] or [runs.NAME]", item.key));
  }
  const Property* table = plan.find("defaults");
  Section defaults = table != nullptr ? Section(*table) : Section();
  std::vector<std::string> all_keys;
  for (const auto& [name, keys] : commands)
    all_keys.insert(all_keys.end(), keys.begin(), keys.end());
  defaults.allow_only(all_keys);
  for (const Property* trace : {defaults.fixed.find("trace"), defaults.grid.find("trace")}) {
    if (trace != nullptr)
      trace->reject(
          "trace means one thing to train and another to hessian, so give it to each run");
  }
  return defaults;
}

}  // namespace

std::vector<PlannedRun> expand_plan(const Property& plan, const PlanCommands& commands) {
  const Property& entries = runs_of(plan);
  const Section defaults = defaults_of(plan, commands);

  std::vector<PlannedRun> runs;
  for (const Property& entry : entries.items) {
    Section section(entry);
    const std::optional<Property>& word = section.command ? section.command : defaults.command;
    const auto command = JobCommand(word ? word->choice(kJobCommandNames) : 0);
    const std::vector<std::string>& keys = commands.at(command);
    section.allow_only(keys);
    section.inherit(defaults, keys);
    check_size(section, std::ssize(runs));
    std::ranges::move(points_of({entry.key, command, section.fixed, {}}, section.grid),
                      std::back_inserter(runs));
  }
  check_names(runs);
  return runs;
}

std::string spelling_of(const Property& value) {
  std::vector<std::string> words;
  for (const Property& item : value.list()) words.push_back(item.spelling);
  return fmt::format("{}", fmt::join(words, ","));
}

}  // namespace covey
