#include "formats/conventions.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/toml.hpp"

namespace covey {
namespace {

Conventions::Defaults read_defaults(const Property* table) {
  Conventions::Defaults defaults;
  if (table == nullptr) return defaults;
  for (const Property& item : table->items) defaults[item.key] = item.text();
  return defaults;
}

std::string line_of(std::string_view key, const Conventions::Defaults& defaults) {
  std::vector<std::string> items;
  for (const auto& [name, value] : defaults) {
    items.push_back(fmt::format("{} = {}", name, toml_quoted(value)));
  }
  return items.empty() ? "" : fmt::format("{} = {{ {} }}\n", key, fmt::join(items, ", "));
}

}  // namespace

Conventions Conventions::read(const Property& table) {
  table.allow_only({"ending", "defaults", "optimizer_defaults", "needs"});
  const Property* ending = table.find("ending");
  return {ending != nullptr ? Ending(ending->choice(kEndingNames)) : Ending::none,
          read_defaults(table.find("defaults")), read_defaults(table.find("optimizer_defaults")),
          read_defaults(table.find("needs"))};
}

std::string Conventions::text() const {
  return fmt::format("[imported]\nending = \"{}\"\n{}{}{}", name_of(ending, kEndingNames),
                     line_of("defaults", defaults),
                     line_of("optimizer_defaults", optimizer_defaults), line_of("needs", needs));
}

}  // namespace covey
