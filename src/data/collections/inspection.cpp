#include "data/collections/inspection.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/pictures/mask_file.hpp"
#include "data/pictures/mask_legend.hpp"
#include "data/pictures/picture_formats.hpp"
#include "data/sharing.hpp"

namespace covey {
namespace {

void add_mask(const Picture& mask, const std::string& path, const std::string& image,
              Finding& finding) {
  if (mask.extent() != extent_of(finding.form.shape)) {
    refuse("{} is {}, but its image {} is {}", path, extent_text(mask.extent()), image,
           extent_text(extent_of(finding.form.shape)));
  }
  if (mask.directions[0] != 0 && finding.directions[0] != 0 &&
      mask.directions != finding.directions) {
    refuse("{} is oriented as {}, but its scan {} as {}", path,
           std::string_view(mask.directions.data(), 3), image,
           std::string_view(finding.directions.data(), 3));
  }
  finding.is_mask_jpeg = &format_of(path) == &kJpeg;
  finding.mask_channels = mask.form.shape.channels;
  with_pixel_type(mask.form.type, [&]<class T>(T) {
    const auto [least, most] = std::ranges::minmax(mask.values<T>());
    finding.mask_range = {static_cast<double>(least), static_cast<double>(most)};
    finding.is_mask_whole = std::is_integral_v<T> || std::ranges::all_of(mask.values<T>(), [](T x) {
                              return x == std::floor(x);
                            });
  });
}

struct Inspection {
  std::vector<Finding> findings;
  std::map<Index, std::string> problems;
  Legends legends;

  Inspection(const Group& group, const Collection& all, Reading reading,
             const ReadingProgress& progress) {
    const auto look = [&](Index sample) {
      const Picture picture = read_picture(all.path(sample), reading);
      Finding finding{
          {with_channels(picture.extent(), picture.form.shape.channels), picture.form.type},
          picture.directions,
          picture.had_alpha};
      if (!all.has_mask(sample)) return bytes_of(finding);
      const Picture mask = read_mask(all.masks[sample]);
      add_mask(mask, all.masks[sample], all.path(sample), finding);
      std::string result = bytes_of(finding);
      for (const LegendEntry& entry : legend_of(all.masks[sample], mask)) result += bytes_of(entry);
      return result;
    };
    const auto take = [&](Index sample, std::string_view result, bool is_refusal) {
      if (is_refusal) return void(problems.emplace(sample, result));
      findings.push_back(from_bytes<Finding>(result));
      std::vector<LegendEntry> legend;
      for (std::size_t at = sizeof(Finding); at < result.size(); at += sizeof(LegendEntry))
        legend.push_back(from_bytes<LegendEntry>(result.substr(at)));
      if (!legend.empty()) legends.add(all.masks[sample], legend);
    };
    share_out(group, {all.size(), 32, look, take, false,
                      [&](Index done) { progress("checking", done, all.size()); }});
  }

  void refuse_any(const Collection& all) const {
    if (problems.empty()) return;
    std::vector<std::string> lines;
    lines.reserve(problems.size());
    for (const auto& [sample, problem] : problems) lines.push_back(problem);
    refuse("{} of {} cannot be read{}:{}", with_commas(std::ssize(problems)),
           counted(all.size(), "file"),
           findings.empty() ? "" : " (--skip-bad leaves them out, in pack and predict)",
           in_lines(lines));
  }
};

}  // namespace

std::vector<Finding> inspect(const Group& group, Collection& collection,
                             const ReadOptions& options) {
  const Inspection found(group, collection, options.skips_bad ? Reading::whole : Reading::header,
                         options.progress);
  group.on_chief([&] {
    if (const auto& conflict = found.legends.conflict())
      collection.warnings.push_back(options.accepted.confirmed(Risk::labels, *conflict));
  });
  if (group.broadcast_value(found.problems.empty())) return found.findings;
  if (!options.skips_bad) name_damage(group, collection, options.progress);
  group.on_chief([&] {
    const Collection::Texts splits = collection.splits;
    if (!options.skips_bad || found.findings.empty()) found.refuse_any(collection);
    for (const auto& [sample, problem] : found.problems)
      collection.warnings.push_back("skipped: " + problem);
    collection.skipped += std::ssize(found.problems);
    collection.keep([&](Index sample) { return !found.problems.contains(sample); });
    for (const auto& [sample, problem] : found.problems) {
      if (std::ranges::find(collection.splits, splits[sample]) != collection.splits.end()) continue;
      refuse("none of the files in the split {} can be read: {}", splits[sample], problem);
    }
  });
  collection.broadcast(group);
  return found.findings;
}

void name_damage(const Group& group, const Collection& collection,
                 const ReadingProgress& progress) {
  const Inspection found(group, collection, Reading::whole, progress);
  group.on_chief([&] { found.refuse_any(collection); });
}

}  // namespace covey
