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

void add_mask(const Picture& mask, Finding& finding) {
  finding.mask_channels = mask.form.shape.channels;
  with_pixel_type(mask.form.type, [&]<class T>(T) {
    for (double last = NAN; const double label : mask.values<T>()) {  // masks have long runs
      if (label == std::exchange(last, label)) continue;
      finding.has_mask_gaps |= std::isnan(label);
      if (std::isnan(label)) continue;
      finding.mask_range.add({label, label});
      finding.is_mask_whole &= label == std::floor(label);
    }
  });
}

struct Inspection {
  std::vector<Finding> findings;
  std::map<Index, std::string> problems;
  Legends legends;

  Inspection(const Group& group, const Collection& all, const SampleFiles& files, Reading reading,
             const ReadingProgress& progress) {
    const auto look = [&](Index sample) {
      const Picture image = files.image(all, sample, reading);
      Finding finding = Finding::of(image, files);
      if (!all.has_mask(sample)) return bytes_of(finding);
      const Picture mask = files.mask(all, sample, image).first;
      add_mask(mask, finding);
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

Finding Finding::of(const Picture& image, const SampleFiles& files) {
  const Turn turn = files.turn_of(image);
  const Extent extent = turn(image.extent());
  return {.form = {with_channels(extent, image.form.shape.channels), image.form.type},
          .turn = turn,
          .is_scan = image.is_scan(),
          .spacing = image.is_scan() ? image.place->turned(turn, image.extent()).spacing(extent)
                                     : Spacing{},
          .had_alpha = image.had_alpha,
          .has_alpha_band = image.has_alpha_band};
}

std::vector<Finding> inspect(const Group& group, Collection& collection, const SampleFiles& files,
                             const ReadOptions& options) {
  const Inspection found(group, collection, files,
                         options.skips_bad ? Reading::whole : Reading::header, options.progress);
  group.on_chief([&] {
    if (const auto& conflict = found.legends.conflict())
      collection.warnings.push_back(options.accepted.confirmed(Risk::labels, *conflict));
  });
  if (group.broadcast_value(found.problems.empty())) return found.findings;
  if (!options.skips_bad) name_damage(group, collection, files, options.progress);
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

void name_damage(const Group& group, const Collection& collection, const SampleFiles& files,
                 const ReadingProgress& progress) {
  const Inspection found(group, collection, files, Reading::whole, progress);
  group.on_chief([&] { found.refuse_any(collection); });
}

}  // namespace covey
