#include "formats/safetensors.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const Safetensors file = decode_safetensors(std::as_bytes(input), "weights.safetensors");
  require(looks_like_safetensors(std::as_bytes(input)));
  for (const auto& [name, array] : file.arrays) {
    std::size_t values = 1;
    for (const std::size_t dim : array.dims) values *= dim;
    require(values == array.values.size());
  }
}
