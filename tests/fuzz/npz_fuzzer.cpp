#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  // Any other start would go to the reader of another format.
  if (input.size() < 2 || input[0] != 'P' || input[1] != 'K') return;
  read_data(write_files(input, {"data.npz"}) + "/data.npz", input.size());
}
