// Makes the folder COVEY_FAULTY_DISK behave as a troubled shared file system does, while a file of
// its name with one of these endings exists:
//
//   .full        writes, and the making of files and folders, fail for want of room
//   .stalled     every call waits, without running while that file is locked
//   .remembers   a file that a process has found missing stays so for it, for two seconds
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

namespace {

const char* disk() { return std::getenv("COVEY_FAULTY_DISK"); }

bool is(const char* trouble) {
  return syscall(SYS_faccessat, AT_FDCWD, (std::string(disk()) + trouble).c_str(), F_OK) == 0;
}

std::string target_of(const std::string& link) {
  char path[4096];
  const ssize_t length = readlink(link.c_str(), path, sizeof path);
  return {path, static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

/// Uses no processor time, which would be a sign of life.
void await_unlocking(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY);
  flock(file, LOCK_SH);
  close(file);
}

/// Waits for the disk if the path is on it, and tells whether it is.
bool reach(const std::string& path) {
  const std::string whole = path.starts_with('/') ? path : target_of("/proc/self/cwd") + '/' + path;
  if (disk() == nullptr || !whole.starts_with(std::string(disk()) + '/')) return false;
  while (is(".stalled")) await_unlocking(std::string(disk()) + ".stalled");
  return true;
}

bool lacks_room(const std::string& path) {
  if (!reach(path) || !is(".full")) return false;
  errno = ENOSPC;
  return true;
}

bool lacks_room(int file) { return lacks_room(target_of("/proc/self/fd/" + std::to_string(file))); }

bool is_remembered_as_missing(const std::string& path, bool is_missing) {
  using Clock = std::chrono::steady_clock;
  static std::mutex mutex;
  static std::map<std::string, Clock::time_point> until;
  const std::scoped_lock lock(mutex);
  if (until[path] > Clock::now()) return true;
  if (is_missing) until[path] = Clock::now() + std::chrono::seconds(2);
  return is_missing;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t write(int file, const void* bytes, size_t count) {
  return lacks_room(file) ? -1 : syscall(SYS_write, file, bytes, count);
}

ssize_t pwrite64(int file, const void* bytes, size_t count, off64_t offset) {
  return lacks_room(file) ? -1 : syscall(SYS_pwrite64, file, bytes, count, offset);
}

int fsync(int file) { return lacks_room(file) ? -1 : static_cast<int>(syscall(SYS_fsync, file)); }

int mkdir(const char* path, mode_t mode) noexcept {
  return lacks_room(path) ? -1 : static_cast<int>(syscall(SYS_mkdirat, AT_FDCWD, path, mode));
}

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const bool makes = (flags & O_CREAT) != 0;
  const mode_t mode = makes ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (makes && lacks_room(path)) return -1;
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

int access(const char* path, int mode) noexcept {
  const bool remembers = reach(path) && is(".remembers") && std::string(path).ends_with(".json");
  const long result = syscall(SYS_faccessat, AT_FDCWD, path, mode);
  if (!remembers || !is_remembered_as_missing(path, result != 0)) return static_cast<int>(result);
  errno = ENOENT;
  return -1;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
