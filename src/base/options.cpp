#include "base/options.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"

namespace covey {
namespace {

double parse_real(const std::string& name, const std::string& text, Interval allowed) {
  const double value = parse_number<double>(text).value_or(NAN);
  if (!(value >= allowed.least && value < allowed.below)) {
    refuse("--{} must be a number of at least {}{}, not '{}'", name, allowed.least,
           std::isinf(allowed.below) ? "" : fmt::format(" and below {}", allowed.below), text);
  }
  return value;
}

template <class T>
std::string spelled(const T& value) {
  return fmt::format("{}", value);
}
template <class T>
std::string spelled(const std::optional<T>& value) {
  return value ? spelled(*value) : "";
}

template <class Target, class Parse>
Option bound(const option::Label& label, Target& target, const Parse& parse) {
  return {
      label.name,
      label.placeholder,
      label.help,
      [&target, parse, name = label.name](const std::string& text) { target = parse(name, text); },
      [&target] { return spelled(target); },
      std::is_same_v<Target, std::string>};
}

auto whole_parser(Index least, Index most) {
  return [=](const auto& name, const auto& text) {
    return option::parse_whole(name, text, least, most);
  };
}

auto real_parser(Interval allowed) {
  return [=](const auto& name, const auto& text) { return parse_real(name, text, allowed); };
}

std::string as_flag_value(const Property& value) {
  std::vector<std::string> words;
  for (const Property& item : value.list()) {
    if (item.kind >= Property::Kind::array) {
      item.reject(fmt::format("{} must be text, a number, true or false", item.key));
    }
    words.push_back(item.spelling);
  }
  return fmt::format("{}", fmt::join(words, ","));
}

}  // namespace

Options operator+(Options some, const Options& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

Property dashed(Property table) {
  if (table.kind != Property::Kind::table)
    table.reject(fmt::format("{} must be a table", table.key));
  for (Property& item : table.items) std::ranges::replace(item.key, '_', '-');
  for (const Property& item : table.items) {
    if (table.find(item.key) != &item) item.reject(fmt::format("{} is given twice", item.key));
  }
  return table;
}

void configure(const Property& table, const Options& options) {
  std::vector<std::string_view> names;
  for (const Option& option : options) names.push_back(option.name);
  const Property given = dashed(table);
  given.allow_only(names);

  for (const Property& item : given.items) {
    const std::string value = as_flag_value(item);
    try {
      std::ranges::find(options, item.key, &Option::name)->set(value);
    } catch (const Error& error) {
      item.reject(error.what());
    }
  }
}

std::string to_toml(const Options& options) {
  std::string text;
  for (const Option& option : options) {
    const std::string value = option.get();
    if (value.empty()) continue;
    text += fmt::format("{} = {}\n", option.name, option.is_text ? toml_quoted(value) : value);
  }
  return text;
}

namespace option {

Index parse_whole(const std::string& name, const std::string& text, Index least, Index most) {
  const auto value = parse_number<Index>(text);
  if (!value || *value < least || *value > most) {
    refuse("--{} must be a whole number from {} to {}, not '{}'", name, least, most, text);
  }
  return *value;
}

double parse_duration(const std::string& name, const std::string& text) {
  const double unit = text.ends_with('h') ? 3600 : text.ends_with('m') ? 60 : 1;
  const bool has_unit = unit > 1 || text.ends_with('s');
  const auto count = parse_number<double>(text.substr(0, text.size() - (has_unit ? 1 : 0)));
  if (!count || !std::isfinite(*count) || *count < 0) {
    refuse("--{} must be a time such as 30s, 10m or 2h, not '{}'", name, text);
  }
  return *count * unit;
}

std::string alternatives(std::span<const std::string_view> names) {
  return fmt::format("{}", fmt::join(names, "|"));
}

Option toggle(const std::string& name, const std::string& help, bool& target) {
  return bound({name, "", help}, target, [](const auto& flag, const auto& text) {
    if (text != "true" && text != "false") refuse("--{} is true or false, not '{}'", flag, text);
    return text == "true";
  });
}

Option text(const Label& label, std::string& target) {
  return bound(label, target, [](const auto& /*name*/, const auto& value) { return value; });
}

Option list(const Label& label, std::vector<std::string>& target) {
  const auto set = [&target](const std::string& text) {
    target = split_list(text);
    std::ranges::sort(target);
    target.erase(std::unique(target.begin(), target.end()), target.end());
  };
  const auto get = [&target] { return fmt::format("{}", fmt::join(target, ",")); };
  return {label.name, label.placeholder, label.help, set, get, true};
}

Option whole(const Label& label, Index& target, Index least, Index most) {
  return bound(label, target, whole_parser(least, most));
}

Option whole(const Label& label, std::optional<Index>& target, Index least, Index most) {
  return bound(label, target, whole_parser(least, most));
}

Option real(const Label& label, double& target, Interval allowed) {
  return bound(label, target, real_parser(allowed));
}

Option real(const Label& label, std::optional<double>& target, Interval allowed) {
  return bound(label, target, real_parser(allowed));
}

Option reals(const Label& label, std::vector<double>& target, Interval allowed) {
  const auto set = [&target, label, allowed](const std::string& text) {
    target.clear();
    for (const std::string& item : split_list(text))
      real(label, target.emplace_back(), allowed).set(item);
  };
  const auto get = [&target] { return fmt::format("{}", fmt::join(target, ",")); };
  return {label.name, label.placeholder, label.help, set, get, true};
}

Option sides(const Label& label, std::vector<Index>& target, Index most) {
  const auto set = [&target, name = label.name, most](std::string text) {
    std::ranges::replace_if(text, [](char c) { return c == 'x' || c == 'X'; }, ',');
    target.clear();
    for (const std::string& side : split_list(text))
      target.push_back(parse_whole(name, side, 1, most));
    if (target.size() > 3)
      refuse("--{} must be like 64, 48x64 or 32x48x64, with the width last", name);
  };
  const auto get = [&target] { return fmt::format("{}", fmt::join(target, "x")); };
  return {label.name, label.placeholder, label.help, set, get, true};
}

Option duration(const Label& label, double& target) { return bound(label, target, parse_duration); }

Option choice(const std::string& name, const std::string& help, std::string& target,
              const std::vector<std::string_view>& names) {
  return bound({name, alternatives(names), help}, target,
               [names](const std::string& flag, const std::string& text) {
                 return std::string(names[choose(text, names, "--" + flag)]);
               });
}

}  // namespace option
}  // namespace covey
