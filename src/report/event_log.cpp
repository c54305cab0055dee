#include "report/event_log.hpp"

#include <cerrno>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"

namespace covey {
namespace {

/// The length of the whole lines at the start of the file that `progress` has passed.
Index settled_length(const std::string& path, const Progress& progress) {
  std::ifstream file(path);
  Index length = 0;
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

const GrowingFile& open_event_log(RunFolder& folder, const std::string& name,
                                  const Progress& progress) {
  return folder.open_growing(name, settled_length(folder.held_path() + name, progress));
}

void for_each_event(const std::string& path, const std::function<void(const Json&)>& visit) {
  std::ifstream file(path);
  if (!file && exists(path)) refuse("cannot read {}: {}", path, system_message(errno));
  for (std::string line; std::getline(file, line);) visit(Json::parse(line));
}

}  // namespace covey
