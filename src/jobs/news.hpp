#pragma once

#include <cstdio>
#include <memory>
#include <thread>

#include "base/log.hpp"
#include "jobs/message_folder.hpp"

namespace covey {

/// A text file that a chief appends to. On other ranks it is null.
using LogFile = std::unique_ptr<std::FILE, void (*)(std::FILE*)>;
/// Collective.
LogFile open_log_file(const Group& group, const std::string& path);

/// The file among the messages to which a group appends its news.
std::string news_path(const MessageFolder& messages, int group);

/// A thread on the world's chief that logs the news of all groups, whatever its own is doing.
class NewsForwarder {
 public:
  /// Nothing else may use `log` while this exists.
  NewsForwarder(const MessageFolder& messages, std::size_t groups, Log& log);
  NewsForwarder(const NewsForwarder&) = delete;
  NewsForwarder& operator=(const NewsForwarder&) = delete;
  /// Logs the last of the news.
  ~NewsForwarder();

 private:
  void run(const std::stop_token& stop);
  void log_news();

  const MessageFolder& messages_;
  Log& log_;
  std::vector<std::size_t> logged_;  ///< bytes of each group's news
  std::jthread thread_;
};

}  // namespace covey
