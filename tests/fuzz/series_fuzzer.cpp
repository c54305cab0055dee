#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  read_data(write_files(input, {"series"}) + "/series", input.size());
}
