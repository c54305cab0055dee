#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace covey::fuzz {

/// What each fuzzer defines. It may refuse its input, but any other exception is a finding.
void try_input(std::span<const std::uint8_t> input);

/// Makes a finding of a broken promise.
void require(bool promise);

/// Cuts the input at each "\n--\n", and writes the parts under these names into a folder that holds
/// nothing else. Returns the folder.
std::string write_files(std::span<const std::uint8_t> input, const std::vector<std::string>& names);

/// Reads every image and label at `path`, with options that the input's length picks.
void read_data(const std::string& path, std::size_t input_length);

}  // namespace covey::fuzz
