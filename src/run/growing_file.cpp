#include "run/growing_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/full_disk.hpp"

namespace covey {

GrowingFile::GrowingFile(std::string path, Index length)
    : path_(std::move(path)), file_(create_file(path_, O_APPEND)), synced_(length) {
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
    recent_ += bytes;
  }
  if (!flush() && !is_disk_full(errno)) cannot_write(path_);
}

void GrowingFile::sync() const {
  const std::scoped_lock lock(sync_mutex_);
  if (!outwait_full_disk([this] { return flush() && settle(); })) cannot_write(path_);
}

bool GrowingFile::flush() const {
  const std::scoped_lock lock(mutex_);
  while (written_ < recent_.size()) {
    const ssize_t count = write(file_.number(), &recent_[written_], recent_.size() - written_);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) written_ += count;
  }
  return true;
}

// A network file system may tell of a full disk only here, and only once, having lost the bytes.
bool GrowingFile::settle() const {
  std::unique_lock lock(mutex_);
  const std::size_t count = written_;
  lock.unlock();
  const bool is_safe = fsync(file_.number()) == 0;
  lock.lock();
  if (is_safe) {
    recent_.erase(0, count);
    written_ -= count;
    synced_ += static_cast<Index>(count);
  } else if (ftruncate(file_.number(), synced_) == 0) {
    written_ = 0;
  }
  return is_safe;
}

}  // namespace covey
