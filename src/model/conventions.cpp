#include "model/conventions.hpp"

#include <fmt/ranges.h>
#include <algorithm>

#include "base/text.hpp"
#include "graph/properties.hpp"

namespace covey {
namespace {

Conventions::Defaults read_defaults(const Property* table) {
  Conventions::Defaults defaults;
  if (table == nullptr) return defaults;
  for (const Property& item : table->items) defaults[item.key] = item.text();
  return defaults;
}

Property table_of(const std::string& key, const Conventions::Defaults& defaults) {
  Property table{.key = key};
  for (const auto& [name, value] : defaults) table.items.push_back(property(name, value));
  return table;
}

}  // namespace

Conventions Conventions::read(const Property& table) {
  table.allow_only({"ending", "defaults", "optimizer_defaults", "needs"});
  std::vector<Ending> endings;
  if (const Property* given = table.find("ending")) {
    for (const Property& name : given->list()) endings.push_back(Ending(name.choice(kEndingNames)));
  }
  return {endings, read_defaults(table.find("defaults")),
          read_defaults(table.find("optimizer_defaults")), read_defaults(table.find("needs"))};
}

Property Conventions::table() const {
  std::vector<std::string> names(endings.size());
  std::ranges::transform(endings, names.begin(),
                         [](Ending one) { return name_of(one, kEndingNames); });
  return {.key = "imported",
          .items = {property("ending", names), table_of("defaults", defaults),
                    table_of("optimizer_defaults", optimizer_defaults), table_of("needs", needs)}};
}

}  // namespace covey
