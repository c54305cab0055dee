#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/mapping.hpp"

namespace covey {

/// A large output in the making. It has a temporary name until it is committed, and is removed if
/// it never is.
class PartialFile {
 public:
  /// Fails unless the disk has room for so many bytes, so that no work is wasted, and HDF5, which
  /// does not recover from it, never meets a full disk.
  PartialFile(std::string path, double bytes);

  /// The name that it will have.
  const std::string& path() const { return path_; }
  /// The one that it has meanwhile, under which a library may begin it.
  const std::string& temporary() const { return name_.path; }

  void write(std::size_t offset, std::span<const std::byte> bytes) const;
  /// With a seal of this kind.
  void commit(std::string_view kind) const;

 private:
  /// The name of a file that goes when this does.
  struct Temporary {
    explicit Temporary(const std::string& beside);
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;
    ~Temporary();

    std::string path;
  };

  std::string path_;
  Temporary name_;
  Descriptor file_;
};

}  // namespace covey
