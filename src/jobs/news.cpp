#include "jobs/news.hpp"

#include <fcntl.h>

#include <cerrno>
#include <condition_variable>
#include <fstream>
#include <mutex>

#include "base/error.hpp"
#include "base/full_disk.hpp"

namespace covey {

LogFile open_log_file(const Group& group, const std::string& path) {
  LogFile file(nullptr, [](std::FILE* open) { std::fclose(open); });
  group.on_chief([&] {
    if (const int number = create_file(path, O_APPEND); number >= 0)
      file.reset(fdopen(number, "a"));
    if (!file) fail("cannot write {}: {}", path, system_message(errno));
  });
  return file;
}

std::string news_path(const MessageFolder& messages, int group) {
  return messages.path_of(fmt::format("news-{}", group));
}

NewsForwarder::NewsForwarder(const MessageFolder& messages, std::size_t groups, Log& log)
    : messages_(messages),
      log_(log),
      logged_(groups),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

NewsForwarder::~NewsForwarder() {
  thread_ = {};
  log_news();
}

void NewsForwarder::run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kTick(500);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  while (!alarm.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
    log_news();
  }
}

void NewsForwarder::log_news() {
  for (int group = 0; std::size_t& logged : logged_) {
    std::ifstream file(news_path(messages_, group++));
    file.seekg(static_cast<std::streamoff>(logged));
    // A line that ends with the file is still being written.
    for (std::string line; std::getline(file, line) && !file.eof(); logged += line.size() + 1) {
      log_.line("{}", line);
    }
  }
}

}  // namespace covey
