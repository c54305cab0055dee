#include "data/tables/targets.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const TextTable table(write_files(input, {"table"}) + "/table");
  const std::string& heading = table.headings().at(input.size() % table.headings().size());
  const std::size_t column = table.column_called(heading, "labels");
  ReadOptions options;
  options.label_separator = std::array{"", "none", " ", "|"}[input.size() % 4];
  const auto [labels, values, names] = TableTargets::in(table, {column}, options);
  require(labels.empty() ? std::ssize(values) == table.size() * std::ssize(names)
                         : std::ssize(labels) == table.size());
  if (const auto splits = splits_in(table, {column}, options))
    require(std::ssize(*splits) == table.size());
}
