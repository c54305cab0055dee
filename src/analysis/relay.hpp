#pragma once

#include <cstdio>
#include <memory>
#include <thread>

#include "report/log.hpp"
#include "store/board.hpp"

namespace covey {

/// A text file that a chief appends to. On other ranks it is null.
using LogFile = std::unique_ptr<std::FILE, void (*)(std::FILE*)>;
/// Collective.
LogFile open_log_file(const Group& group, const std::string& path);

/// The file on the board to which a group appends its news.
std::string news_path(const Board& board, int group);

/// A thread on the world's chief that logs the news of all groups, whatever its own is doing.
class Relay {
 public:
  /// Nothing else may use `log` while this exists.
  Relay(const Board& board, std::size_t groups, Log& log);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  /// Logs the last of the news.
  ~Relay();

 private:
  void run(const std::stop_token& stop);
  void log_news();

  const Board& board_;
  Log& log_;
  std::vector<std::size_t> logged_;  ///< bytes of each group's news
  std::jthread thread_;
};

}  // namespace covey
