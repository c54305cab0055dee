#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace covey {

/// An open file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Mapped memory. Copies share it, and the last one unmaps it.
class Mapping {
 public:
  Mapping() = default;

  /// Private zeroed pages, which take no memory until they are touched.
  static Mapping anonymous(std::size_t bytes);
  /// Private and not zeroed, for what is needed only briefly.
  static Mapping on_heap(std::size_t bytes);
  /// Part of a file, to read. The page cache holds it once per node, as far as it fits.
  static Mapping of_file(const std::string& path, std::size_t offset, std::size_t bytes);
  /// The start of an open file or shared-memory object, to read and write.
  static Mapping shared(const Descriptor& object, std::size_t bytes);

  std::span<std::byte> bytes() const { return bytes_; }
  Mapping part(std::size_t offset, std::size_t bytes) const;

 private:
  Mapping(void* start, std::size_t skip, std::size_t bytes);

  std::shared_ptr<void> pages_;
  std::span<std::byte> bytes_;
};

}  // namespace covey
