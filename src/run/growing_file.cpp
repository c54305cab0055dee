#include "run/growing_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/full_disk.hpp"

namespace covey {
namespace {

int open_to_append(const std::string& path) {
  int number = -1;
  outwait_full_disk([&] {
    number = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return number >= 0;
  });
  return number;
}

}  // namespace

GrowingFile::GrowingFile(std::string path, Index length)
    : path_(std::move(path)), file_(open_to_append(path_)) {
  if (!file_ || ftruncate(file_.number(), length) != 0) {
    refuse("cannot write {}: {}", path_, system_message(errno));
  }
}

GrowingFile::~GrowingFile() {
  if (std::uncaught_exceptions() == 0) outwait_full_disk([this] { return flush(); });
}

void GrowingFile::append(std::string_view bytes) const {
  {
    const std::scoped_lock lock(mutex_);
    waiting_ += bytes;
  }
  if (!flush() && !is_disk_full(errno)) cannot_write(path_);
}

void GrowingFile::sync() const {
  if (!outwait_full_disk([this] { return flush() && fsync(file_.number()) == 0; }))
    cannot_write(path_);
}

bool GrowingFile::flush() const {
  const std::scoped_lock lock(mutex_);
  while (!waiting_.empty()) {
    const ssize_t count = write(file_.number(), waiting_.data(), waiting_.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) waiting_.erase(0, count);
  }
  return true;
}

}  // namespace covey
