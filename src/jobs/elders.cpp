#include "jobs/elders.hpp"

#include <filesystem>
#include <ranges>

#include "base/files.hpp"
#include "jobs/job_record.hpp"

namespace covey {

Elders::Elders(const Group& world, const std::string& folder, bool overwrite) {
  world.on_chief([&] {
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
      const std::optional<Snapshot> run = overwrite ? std::nullopt : heading_of_run(entry.path());
      has_old_record_ |= !overwrite && JobRecord::lacks_digest(entry.path());
      if (!run) continue;
      if (run->provenance.edition != Edition::first) {  // the folder has been started anew
        folders_.clear();
        has_old_record_ = false;
        return;
      }
      const TrainSettings settings = stored_settings(run->provenance);
      folders_.push_back(entry.path());
      models_.push_back(settings.model);
      data_.push_back(settings.data);
    }
  });
  for (std::vector<std::string>* texts : {&folders_, &models_, &data_}) world.broadcast(*texts);
  has_old_record_ = world.broadcast_value(has_old_record_);
}

std::string Elders::for_run(const TrainSettings& settings) const {
  if (folders_.empty()) return {};
  const auto likeness = [&](std::size_t i) {
    return std::pair(models_[i] == settings.model || models_[i] == absolute_path(settings.model),
                     data_[i] == absolute_path(settings.data));
  };
  return folders_[std::ranges::max(std::views::iota(std::size_t{0}, folders_.size()), {},
                                   likeness)];
}

}  // namespace covey
