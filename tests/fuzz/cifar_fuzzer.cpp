#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const std::vector<std::string> names{"batches.meta.txt", "fine_label_names.txt", "train.bin",
                                       "data_batch_1.bin"};
  read_data(write_files(input, names), input.size());
}
