#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  read_data(write_files(input, {"x.npy", "y.npy", "class_names.npy"}), input.size());
}
