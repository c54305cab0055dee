#include "store/metrics.hpp"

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

MetricsFile::MetricsFile(std::string path, const Progress& progress)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file_ || ftruncate(file_.number(), settled_length(path_, progress)) != 0) {
    refuse("cannot write {}: {}", path_, system_message(errno));
  }
}

void MetricsFile::append(const Json& event) const {
  write_all(file_.number(), event.text() + '\n', path_);
}

void MetricsFile::sync() const {
  if (fsync(file_.number()) != 0) fail("cannot write {}: {}", path_, system_message(errno));
}

}  // namespace covey
