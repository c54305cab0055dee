#include "run/growing_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/files.hpp"

namespace covey {

GrowingFile::GrowingFile(std::string path, Index length)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file_ || ftruncate(file_.number(), length) != 0) {
    refuse("cannot write {}: {}", path_, system_message(errno));
  }
}

void GrowingFile::append(std::string_view bytes) const { write_all(file_.number(), bytes, path_); }

void GrowingFile::sync() const {
  if (fsync(file_.number()) != 0) fail("cannot write {}: {}", path_, system_message(errno));
}

}  // namespace covey
