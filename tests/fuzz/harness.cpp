#include "tests/fuzz/harness.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "data/arrays/formats.hpp"
#include "data/source.hpp"

namespace covey::fuzz {
namespace {

namespace fs = std::filesystem;

struct Scratch {
  fs::path path = fs::temp_directory_path() / fmt::format("covey-fuzz-{}", getpid());

  Scratch() { fs::create_directory(path); }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

void read_split(const Source& source, const std::string& split) {
  const StoredImages images = source.images(split);
  std::size_t bytes = 0;
  images.read({0, images.count()},
              [&](std::span<const std::byte> pixels) { bytes += pixels.size(); });
  require(bytes == images.bytes());
  if (source.target_array(split) == nullptr) return;
  if (const auto targets = source.targets(split)) {
    bytes = 0;
    targets->read({0, targets->count()},
                  [&](std::span<const std::byte> values) { bytes += values.size(); });
    require(targets->count() == images.count() && bytes == targets->bytes());
  }
  if (const auto labels = source.labels(split)) {
    require(std::ssize(Classes::of({&*labels, 1}).indices_of(*labels)) == images.count());
  }
}

}  // namespace

void require(bool promise) {
  if (!promise) std::abort();
}

std::string write_files(std::span<const std::uint8_t> input,
                        const std::vector<std::string>& names) {
  constexpr std::string_view kCut = "\n--\n";
  static const Scratch scratch;
  std::string_view rest(reinterpret_cast<const char*>(input.data()), input.size());
  for (const std::string& name : names) {
    fs::remove(scratch.path / name);
    if (rest.empty()) continue;
    const std::string_view part = &name == &names.back() ? rest : rest.substr(0, rest.find(kCut));
    std::ofstream(scratch.path / name, std::ios::binary) << part;
    rest.remove_prefix(std::min(rest.size(), part.size() + kCut.size()));
  }
  return scratch.path;
}

void read_data(const std::string& path, std::size_t input_length) {
  constexpr std::array kLayouts{"nhwc", "nchw", "hwcn", "cwnh", "nh2w3c",
                                "nc",   "nwh",  "ncl",  "ndhwc"};
  const auto pixel_scale = input_length % 2 == 0 ? std::optional(2.0) : std::nullopt;
  for (const char* layout : {"", kLayouts.at(input_length % kLayouts.size())}) {
    try {
      const Source source(path, open_arrays(path), {.layout = layout, .pixel_scale = pixel_scale});
      for (const std::string& split : source.splits()) read_split(source, split);
    } catch (const Error& error) {
      require(error.status() == Status::usage);
    }
  }
}

}  // namespace covey::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    covey::fuzz::try_input({data, size});
  } catch (const covey::Error& error) {
    covey::fuzz::require(error.status() == covey::Status::usage);
  }
  return 0;
}
