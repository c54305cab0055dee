#include "base/full_disk.hpp"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <thread>

#include "base/stopwatch.hpp"

namespace covey {

bool is_disk_full(int error) { return error == ENOSPC || error == EDQUOT; }

bool outwait_full_disk(const std::function<bool()>& attempt) {
  using namespace std::chrono_literals;
  constexpr double kPatience = 10;
  for (const Stopwatch waited; !attempt(); std::this_thread::sleep_for(100ms)) {
    if (!is_disk_full(errno) || waited.seconds() > kPatience) return false;
  }
  return true;
}

int create_file(const std::string& path, int flags) {
  int number = -1;
  outwait_full_disk([&] {
    number = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    return number >= 0;
  });
  return number;
}

std::error_code create_folder(const std::string& path) {
  std::error_code error;
  outwait_full_disk([&] {
    std::filesystem::create_directories(path, error);
    errno = error.value();
    return !error;
  });
  return error;
}

}  // namespace covey
