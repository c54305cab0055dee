#include "analysis/relay.hpp"

#include <cerrno>
#include <condition_variable>
#include <fstream>
#include <mutex>

#include "base/error.hpp"

namespace covey {

LogFile open_log_file(const Group& group, const std::string& path) {
  LogFile file(nullptr, [](std::FILE* open) { std::fclose(open); });
  group.on_chief([&] {
    file.reset(std::fopen(path.c_str(), "ae"));
    if (!file) fail("cannot write {}: {}", path, system_message(errno));
  });
  return file;
}

std::string news_path(const Board& board, int group) {
  return board.path_of(fmt::format("news-{}", group));
}

Relay::Relay(const Board& board, std::size_t groups, Log& log)
    : board_(board),
      log_(log),
      logged_(groups),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Relay::~Relay() {
  thread_ = {};
  log_news();
}

void Relay::run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kTick(500);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  while (!alarm.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
    log_news();
  }
}

void Relay::log_news() {
  for (int group = 0; std::size_t& logged : logged_) {
    std::ifstream file(news_path(board_, group++));
    file.seekg(static_cast<std::streamoff>(logged));
    // A line that ends with the file is still being written.
    for (std::string line; std::getline(file, line) && !file.eof(); logged += line.size() + 1) {
      log_.line("{}", line);
    }
  }
}

}  // namespace covey
