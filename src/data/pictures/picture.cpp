#include "data/pictures/picture.hpp"

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/listing.hpp"

namespace covey {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_file(const std::string& path) {
  if (file_size(path) == 0) refuse("{} is empty", path);
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse("cannot read {}: {}", path, system_message(errno));
  return file;
}

/// Null if it is no picture.
auto reader_for(std::FILE* file) {
  std::array<char, 4> bytes{};
  const std::string_view start(bytes.data(), std::fread(bytes.data(), 1, bytes.size(), file));
  const bool rewound = std::fseek(file, 0, SEEK_SET) == 0;
  if (rewound && start.starts_with("\xFF\xD8\xFF")) return &read_jpeg;
  return rewound && start == "\x89PNG" ? &read_png : nullptr;
}

}  // namespace

void Picture::check_size(const std::string& path) const {
  if (form.shape.pixels() <= kMostPixels) return;
  refuse("{} is {}, which is past the limit of {} pixels", path, shape_text(shape_of(form.shape)),
         with_commas(kMostPixels));
}

Extent Picture::extent() const {
  const auto [height, width, channels, depth] = form.shape;
  return is_sideways(orientation) ? Extent{width, height} : Extent{height, width};
}

Picture read_picture(const std::string& path, Reading reading) {
  const File file = open_file(path);
  const auto read = reader_for(file.get());
  if (read == nullptr) refuse("{} is not a JPEG or PNG image", path);
  return read(file.get(), path, reading);
}

bool is_picture(const std::string& path) {
  try {
    return reader_for(open_file(path).get()) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace covey
