#include "cli/invocation.hpp"

#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "cli/foreign_options.hpp"
#include "cluster/sameness.hpp"
#include "data/label_file.hpp"

namespace covey {
namespace {

constexpr std::array<std::string_view, 3> kProgressStyles{"auto", "bar", "plain"};

cxxopts::Options make_parser(const Command& command, const Interface& interface) {
  cxxopts::Options parser(fmt::format("covey {}", command.name),
                          fmt::format("{}.\n", command.purpose));
  parser.custom_help(std::string(command.usage)).set_width(100).allow_unrecognised_options();
  for (const auto& [heading, options] : interface.groups) {
    for (const Option& option : options) {
      if (option.help.empty()) continue;  // a key that only files have
      const std::string names = option.name == "help" ? "h,help" : option.name;
      const std::string value =
          option.help.find("(default: ") == std::string::npos ? option.get() : "";
      if (option.placeholder.empty()) {
        parser.add_options(heading)(names, option.help);
      } else {
        const auto kind = cxxopts::value<std::string>();
        if (!option.implied.empty()) kind->implicit_value(option.implied);
        parser.add_options(heading)(
            names, option.help + (value.empty() ? "" : " (default: " + value + ")"), kind,
            option.placeholder);
      }
    }
  }
  return parser;
}

std::string help_text(const Command& command, const Interface& interface) {
  std::vector<std::string> headings;
  headings.reserve(interface.groups.size());
  for (const OptionGroup& group : interface.groups) headings.push_back(group.heading);
  return fmt::format("{}\nExample:\n  {}", make_parser(command, interface).help(headings),
                     command.example);
}

/// Refuses `word` if it follows an option that takes its value only after an equals sign.
void refuse_as_value(const std::string& word, const Options& options,
                     std::span<const char* const> arguments) {
  for (const Option& option : options) {
    const std::array pair{"--" + option.name, word};
    if (!option.implied.empty() && !std::ranges::search(arguments, pair).empty())
      refuse("unexpected argument '{0}'; write --{1}={0}", word, option.name);
  }
}

/// Takes what cxxopts did not: the operands, or a mistake.
void take_leftovers(const Command& command, const std::vector<std::string>& words,
                    const Options& options, const Interface& interface,
                    std::span<const char* const> arguments) {
  for (const std::string& word : words) {
    if (word.starts_with('-')) {
      const std::string flag = word.substr(0, word.find('='));
      refuse("unknown option {}{} See covey {} --help", flag, advice_on(flag, options),
             command.name);
    }
    if (interface.operand != nullptr && interface.operand->empty()) {
      *interface.operand = word;
    } else if (interface.more_operands != nullptr) {
      interface.more_operands->push_back(word);
    } else {
      refuse_as_value(word, options, arguments);
      refuse("unexpected argument '{}'; the usage is covey {} {}", word, command.name,
             command.usage);
    }
  }
}

void set_options(const Command& command, const Interface& interface, const Options& options,
                 std::span<const char* const> arguments) {
  cxxopts::Options parser = make_parser(command, interface);
  cxxopts::ParseResult flags;
  try {
    flags = parser.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const cxxopts::exceptions::exception& error) {
    refuse("{}; see covey {} --help", error.what(), command.name);
  }
  take_leftovers(command, flags.unmatched(), options, interface, arguments);
  if (flags.count("config") > 0) configure(read_toml(flags["config"].as<std::string>()), options);
  for (const cxxopts::KeyValue& flag : flags.arguments()) {
    if (flag.value().starts_with("--"))
      refuse("--{} needs a value before {}", flag.key(), flag.value());
    std::ranges::find(options, flag.key(), &Option::name)->set(flag.value());
  }
}

void check_required(const Command& command, const Interface& interface, const Options& options) {
  const auto missing = [&](std::string_view what) {
    refuse("{} is missing; the usage is covey {} {}", what, command.name, command.usage);
  };
  if (interface.operand != nullptr && interface.operand->empty()) {
    missing(command.usage.substr(0, command.usage.find(' ')));
  }
  for (const std::string& name : interface.required) {
    if (std::ranges::find(options, name, &Option::name)->get().empty()) missing("--" + name);
  }
}

/// Threads may suit each node, and so may paths, of which it only counts that they are given.
std::string common_to_all_ranks(const Options& options) {
  constexpr std::array kPaths{"DIR", "FILE", "FOLDER", "M", "PATH", "RUN", "WEIGHTS"};
  std::string text;
  for (const Option& option : options) {
    const std::string value = option.get();
    if (value.empty() || option.name == "threads" || option.name == "config") continue;
    const bool is_path = std::ranges::count(kPaths, option.placeholder) > 0 ||
                         (option.name == "labels" && labels_file(value));
    text += fmt::format("{} = {}\n", option.name, is_path ? "a path" : value);
  }
  return text;
}

}  // namespace

Options Invocation::common_options() {
  return {
      option::text({"config", "FILE", "Read options from TOML; flags win"}, config_),
      option::toggle("json", "Print one JSON object, and send the log to standard error", json_),
      option::choice("progress", "A bar, or plain lines; auto is a bar on a terminal", progress_,
                     kProgressStyles),
      option::duration(
          {"stall-timeout", "TIME", "End the job this soon after a rank is lost; 0 is never"},
          stall_timeout_),
      option::toggle("help", "Show this help", help_),
  };
}

bool Invocation::parse(Interface interface) {
  interface.groups.push_back({"General", common_options()});
  const std::string help = help_text(command_, interface);  // while the options have their defaults
  Options options;
  for (const OptionGroup& group : interface.groups) {
    options.insert(options.end(), group.options.begin(), group.options.end());
  }
  world_.agree([&] {
    set_options(command_, interface, options, arguments_);
    if (!help_) check_required(command_, interface, options);
  });

  require_same(world_, fmt::format("{}\n{}", command_.name, common_to_all_ranks(options)),
               "its command", "give all ranks the same options, and the same --config");

  set_stall_timeout(stall_timeout_);
  for (const std::string_view flag : {"--size", "--batch-size", "--accumulate"}) {
    if (std::ranges::count(options, flag.substr(2), &Option::name) > 0)
      option_for_less_memory = flag;
  }

  std::FILE* stream = json_ ? stderr : stdout;
  if (world_.is_chief()) {
    log_.emplace(stream, progress_ == ProgressStyle::automatic ? reaches_terminal(fileno(stream))
                                                               : progress_ == ProgressStyle::bar);
  } else {
    log_.emplace();
  }
  if (help_) log_->line("{}", help);
  return !help_;
}

WriteGuard Invocation::guard(bool overwrite) const {
  WriteGuard guard(overwrite);
  guard.add_input(config_);
  return guard;
}

void Invocation::answer(const Json& result) const {
  if (json_ && world_.is_chief()) fmt::print("{}\n", result.text());
}

}  // namespace covey
