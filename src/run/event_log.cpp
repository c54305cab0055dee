#include "run/event_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"

namespace covey {
namespace {

/// The length of the whole lines at the start of the file that `progress` has passed.
off_t settled_length(const std::string& path, const Progress& progress) {
  std::ifstream file(path);
  off_t length = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    const Json event = Json::parse(line);
    const auto step = event.integer_at("step");
    const bool ends_epoch = event.text_at("event") == "epoch";
    if (!step || *step > progress.step ||
        (ends_epoch && event.integer_at("epoch") > progress.epoch))
      break;
    length += std::ssize(line) + 1;
  }
  return length;
}

}  // namespace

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

EventLog::EventLog(const std::string& path, const Progress& progress)
    : file_(path, settled_length(path, progress)) {}

void for_each_event(const std::string& path, const std::function<void(const Json&)>& visit) {
  std::ifstream file(path);
  if (!file && exists(path)) refuse("cannot read {}: {}", path, system_message(errno));
  for (std::string line; std::getline(file, line);) visit(Json::parse(line));
}

}  // namespace covey
