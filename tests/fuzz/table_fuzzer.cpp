#include "data/tables/table.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const TextTable table(write_files(input, {"table"}) + "/table");
  const std::string& heading = table.headings().at(input.size() % table.headings().size());
  const std::size_t column = table.column_called(heading, "labels");
  require(std::ssize(table.texts(column)) == table.size());
  if (const auto numbers = table.numbers(column)) require(std::ssize(*numbers) == table.size());
}
