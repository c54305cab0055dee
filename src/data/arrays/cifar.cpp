// CIFAR's binary files have no header. Each record is a label, in CIFAR-100 a coarse and a fine
// one, and then the red, green and blue planes of a 32x32 image. Text files name the classes.
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/arrays/formats.hpp"
#include "data/listing.hpp"

namespace covey {
namespace {

constexpr std::size_t kSide = 32;
constexpr std::size_t kImageBytes = 3 * kSide * kSide;

/// The files of one split, which are read end to end.
struct Batches {
  std::vector<std::string> files;
  std::size_t label_bytes = 1;

  std::size_t record_bytes() const { return label_bytes + kImageBytes; }

  std::size_t records_in(const std::string& file) const {
    const std::size_t bytes = file_size(file);
    if (bytes % record_bytes() != 0) {
      refuse("{} is cut short: it is no whole number of CIFAR's records of {} bytes", file,
             record_bytes());
    }
    return bytes / record_bytes();
  }

  /// Gives `length` bytes of each record, from `start` on.
  void read(std::size_t start, std::size_t length, const Sink& sink) const {
    std::vector<std::byte> record(record_bytes());
    for (const std::string& file : files) {
      ByteStream stream(Contents::of_file(file));
      for (std::size_t left = records_in(file); left > 0; --left) {
        stream.read(record);
        sink(std::span(record).subspan(start, length));
      }
    }
  }
};

void add_split(const std::string& group, const Batches& batches, std::vector<StoredArray>& arrays) {
  if (batches.files.empty()) return;
  std::size_t count = 0;
  for (const std::string& file : batches.files) count += batches.records_in(file);
  const auto add = [&](const char* name, std::size_t start, std::vector<std::size_t> dims) {
    const std::size_t length = dims.size() == 1 ? 1 : kImageBytes;
    arrays.push_back({.name = group + name,
                      .file = batches.files.front(),
                      .origin = batches.files.front(),
                      .dims = std::move(dims),
                      .element = {Element::Kind::natural},
                      .layout = "nchw",
                      .read = [=](const Sink& sink) { batches.read(start, length, sink); }});
  };
  add("images", batches.label_bytes, {count, 3, kSide, kSide});
  add("labels", batches.label_bytes - 1, {count});
  if (batches.label_bytes == 2) add("coarse_labels", 0, {count});
}

void add_names(const std::string& name, const std::string& file, std::vector<StoredArray>& arrays) {
  if (!exists(file)) return;
  std::istringstream text(read_file(file, 1 << 16));
  std::vector<std::string> names;
  for (std::string line; std::getline(text >> std::ws, line);) {
    names.push_back(line.substr(0, line.find_last_not_of(" \r") + 1));
  }
  arrays.push_back(array_of_texts(name, file, names));
}

std::vector<StoredArray> open_folder(const std::string& folder) {
  const std::vector<std::string> names = visible_names(folder);
  const auto files = [&](std::string_view start) {
    std::vector<std::string> found;
    for (const std::string& name : names) {
      if (name.starts_with(start) && name.ends_with(".bin")) found.push_back(path_in(folder, name));
    }
    return found;
  };
  std::vector<StoredArray> arrays;
  add_split("train/", {files("data_batch_"), 1}, arrays);
  add_split("test/", {files("test_batch."), 1}, arrays);
  if (!arrays.empty()) {
    add_names("class_names", path_in(folder, "batches.meta.txt"), arrays);
    return arrays;
  }
  add_split("train/", {files("train."), 2}, arrays);
  add_split("test/", {files("test."), 2}, arrays);
  if (!arrays.empty()) {
    add_names("class_names", path_in(folder, "fine_label_names.txt"), arrays);
    add_names("coarse_class_names", path_in(folder, "coarse_label_names.txt"), arrays);
  }
  return arrays;
}

}  // namespace

std::vector<StoredArray> open_cifar(const std::string& path) {
  if (is_folder(path)) return open_folder(path);
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool is_hundred = name == "train.bin" || name == "test.bin";
  const bool is_ten = name.find("_batch") != std::string::npos && name.ends_with(".bin");
  std::vector<StoredArray> arrays;
  if (is_ten || is_hundred) add_split("", {{path}, is_ten ? 1U : 2U}, arrays);
  return arrays;
}

}  // namespace covey
