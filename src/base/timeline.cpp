#include "base/timeline.hpp"

#include <fmt/format.h>

#include "base/json.hpp"

namespace covey {

void Timeline::record(const Activity& activity, double begin, double end) {
  auto& [known, total] = *totals_.try_emplace(activity).first;
  total += end - begin;
  if (!is_full()) events_.push_back({&known, begin, end});
}

std::string Timeline::trace_events(int rank, const std::string& host, double origin) const {
  const Json title = Json::object({{"name", fmt::format("rank {} on {}", rank, host)}});
  std::string text =
      Json::object({{"ph", "M"}, {"name", "process_name"}, {"pid", rank}, {"args", title}}).text();
  std::map<const Activity*, std::string> labels;
  for (const auto& [activity, seconds] : totals_) {
    const std::string stage(kStageNames[static_cast<int>(activity.stage)]);
    const Json name = activity.layer.empty() ? stage : activity.layer + ' ' + stage;
    labels[&activity] = fmt::format(R"("name":{},"cat":"{}")", name.text(), stage);
  }
  for (const auto& [activity, begin, end] : events_) {
    text += fmt::format(",\n{{\"ph\":\"X\",{},\"pid\":{},\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f}}}",
                        labels[activity], rank, rank, 1e6 * (begin - origin), 1e6 * (end - begin));
  }
  return text;
}

}  // namespace covey
