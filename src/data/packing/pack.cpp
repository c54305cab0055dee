#include "data/packing/pack.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/copies.hpp"
#include "data/data_file.hpp"
#include "data/scales.hpp"
#include "data/sharing.hpp"
#include "data/source.hpp"
#include "data/stored_labels.hpp"

namespace covey {
namespace {

/// Passes on the values of an array in order, and reviews them.
class Copier {
 public:
  Copier(const StoredImages& stored, Role role, Sink sink)
      : stored_(stored), role_(role), sink_(std::move(sink)), outline_(stored.outline()) {}

  /// The ranks share the reading where pieces can be read by themselves.
  Review copy(const Group& group, const std::function<void(Index)>& progress) {
    constexpr Index kPiece = 1 << 23, kMostInRound = 1 << 29;
    const StoredArray& array = stored_.array();
    const auto each = static_cast<Index>(outline_.bytes()) / outline_.count;
    const Index wanted = divide_up(kPiece, each), count = stored_.count();
    const Index rows = round_up(array.is_slow ? std::min<Index>(wanted, 32) : wanted, array.grain);
    const auto add = [&](std::span<const std::byte> values) {
      take(values);
      progress(review_.seen);
    };
    if (group.size() == 1 || !stored_.has_rows() ||
        (array.grain > 1 && rows * each > kMostInRound / group.size())) {
      group.on_chief([&] { stored_.read({0, count}, add); });
      return review_;
    }
    const auto read = [&](Index piece) {
      std::string values;
      stored_.read({piece * rows, std::min(count, (piece + 1) * rows)},
                   [&](std::span<const std::byte> some) {
                     values.append(reinterpret_cast<const char*>(some.data()), some.size());
                   });
      return values;
    };
    const auto hear = [&](Index /*piece*/, std::string_view values, bool is_refusal) {
      is_refusal ? refuse("{}", values) : add(std::as_bytes(std::span(values)));
    };
    share_out(group, {divide_up(count, rows), 1, read, hear, false, [](Index /*done*/) {}});
    return review_;
  }

 private:
  void take(std::span<const std::byte> values) {
    sink_(values);
    while (!values.empty()) {
      const Shape shape = outline_.shape_of(review_.seen);
      if (shape != row_.shape || !row_) row_ = Field::blank(1, shape, outline_.type);
      const std::span row = row_.memory.bytes();
      const std::size_t some = std::min(values.size(), row.size() - filled_);
      std::ranges::copy(values.first(some), &row[filled_]);
      values = values.subspan(some);
      filled_ = (filled_ + some) % row.size();
      if (filled_ == 0) review_.add(row_, review_.seen);
    }
    review_.check(stored_.array().origin, role_);
  }

  const StoredImages& stored_;
  Role role_;
  Sink sink_;
  Field outline_;
  Field row_;  ///< the one that is being reviewed
  std::size_t filled_ = 0;
  Review review_;
};

class Packer {
 public:
  Packer(const Group& group, const PackSettings& settings)
      : group_(group),
        settings_(settings),
        file_(group, settings.source, open_source(group, settings), kOnlyPacked),
        source_(file_.source()) {}

  PackReport pack(const WriteGuard& guard) {
    std::vector<std::vector<StoredImages>> arrays;
    for (const std::string& split : file_.splits()) arrays.push_back({inputs_of(split)});
    group_.agree([&] {
      check_settings();
      const bool has_classes = holds_classes();
      for (std::size_t i = 0; i < arrays.size(); ++i)
        add_split(file_.splits()[i], has_classes, arrays[i]);
    });
    std::optional<PackedFile> packed;
    group_.on_chief([&] {
      claim_out(guard);
      packed.emplace(settings_.out, report_.outline);
    });
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      file_.naming_damage([&] { copy_split(i, arrays[i], packed); });
    }
    group_.on_chief([&] { packed->commit(); });
    add_warnings();
    return report_;
  }

 private:
  /// A file has no pixel scale, so images that need one become floats.
  StoredImages inputs_of(const std::string& split) const {
    const auto [images, divisor] = file_.inputs(split);
    if (divisor == images.form().white()) return images;
    Conversion conversion = images.conversion();
    conversion.to.type = Type::f32;
    conversion.divisor = divisor;
    return images.are_resized() ? images.converted(conversion) : images.recoded(conversion);
  }

  void check_settings() const {
    if (settings_.reading.pixel_scale && file_.opened().is_of_files()) {
      refuse("image files are packed as they are; give --pixel-scale to covey train instead");
    }
  }

  void claim_out(WriteGuard guard) const {
    guard.add_inputs({settings_.source, settings_.reading.masks});
    for (const std::string& split : file_.splits()) guard.add_inputs(source_.sources(split));
    guard.claim(settings_.out, is_packed_file(settings_.out));
  }

  /// Several columns of a table stay as they are, even if they happen to be one-hot.
  bool holds_classes() const {
    try {
      return std::ranges::all_of(file_.splits(), [&](const std::string& split) {
        const StoredArray* targets = source_.target_array(split);
        return targets == nullptr ||
               ((targets->dims.size() == 1 || !file_.opened().is_of_files()) &&
                std::ranges::count(source_.labels(split)->values, Labels::kMissing) == 0);
      });
    } catch (const Error&) {
      const auto is_plain = [&](const std::string& split) { return file_.has_plain_labels(split); };
      if (std::ranges::any_of(file_.splits(), is_plain) &&
          source_.class_names(file_.splits().front()).size() > 1)
        throw;
      return false;
    }
  }

  void add_split(const std::string& name, bool has_classes, std::vector<StoredImages>& arrays) {
    const StoredImages images = arrays.front();
    const Shape shape = images.shape();
    PackedSplit split{name,
                      images.count(),
                      {{"images", shape, images.form().type, images.outline().sizes}},
                      {},
                      {},
                      source_.files(name),
                      groups_of(name)};
    const auto targets =
        file_.has_targets(name) && !has_classes ? source_.targets(name) : std::nullopt;
    if (targets) {
      const Shape sample = targets->shape();
      split.arrays.push_back({sample.rank() > 1 ? "masks" : "labels",
                              sample.channels() == 1 ? sample.spatial() : sample,
                              targets->form().type, targets->outline().sizes});
      split.target_names = source_.class_names(name);
      arrays.push_back(*targets);
    } else {
      split.labels = source_.labels(name);
    }
    PackedOutline& outline = report_.outline;
    outline.splits.push_back(std::move(split));
    outline.resize = outline.resize ? outline.resize : source_.resize(name);
    outline.padding = source_.padding(name);
    outline.space = source_.space(name);
    outline.changed_scans = source_.changed_scans(name);
    outline.group_column = settings_.groups;
  }

  /// A table's column is among the arrays already.
  std::vector<std::string> groups_of(const std::string& split) const {
    return source_.groups(split, file_.opened().is_of_files() ? "" : settings_.groups);
  }

  void copy_split(std::size_t split, const std::vector<StoredImages>& arrays,
                  std::optional<PackedFile>& packed) {
    const std::string& name = file_.splits()[split];
    if (const auto& labels = report_.outline.splits[split].labels)
      require_same_copy(group_, labels->values, settings_.source);
    std::array<Review, 2> reviews;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      require_same_copy(group_, arrays[i]);
      Copier copier(arrays[i], i == 0 ? Role::inputs : Role::targets,
                    [&](auto values) { packed->append(split, i, values); });
      reviews.at(i) = copier.copy(group_, [&](Index done) {
        settings_.reading.progress(canonical(name, report_.outline.splits[split].arrays[i].name),
                                   done, arrays[i].count());
      });
    }
    report_.inputs.push_back(file_.outline(name, reviews[0], true));
    report_.inputs.back().inputs.divisor = arrays.front().form().white();
    report_.targets.push_back(reviews[1].range);
  }

  void add_warnings() {
    std::vector<std::string>& warnings = report_.warnings;
    report_.skipped = file_.opened().skipped;
    if (const auto doubt = doubt_of_scale(report_.inputs.front());
        doubt && !settings_.reading.pixel_scale && !file_.opened().is_of_files()) {
      warnings.push_back(*doubt);
    }
    const auto has_targets = [&](const std::string& split) { return file_.has_targets(split); };
    if (!file_.opened().is_of_files() && std::ranges::none_of(file_.splits(), has_targets)) {
      warnings.push_back(fmt::format(
          "found no labels, so only predict can use the result; --labels names them. {} holds:{}",
          settings_.source, inventory(source_.arrays())));
    }
    // Such a class is usually a misspelt folder.
    const PackedSplit& first = report_.outline.splits.front();
    if (first.name != "train" || !first.labels || !first.labels->are_text) return;
    const std::set<Index> trained(first.labels->values.begin(), first.labels->values.end());
    for (Index i = 0; const std::string& name : first.labels->class_names) {
      if (!trained.contains(i++))
        warnings.push_back(fmt::format("the class '{}' has no training images", name));
    }
  }

  const Group& group_;
  const PackSettings& settings_;
  const DataFile file_;
  const Source& source_;
  PackReport report_;
};

}  // namespace

PackReport pack(const Group& group, const PackSettings& settings, const WriteGuard& guard) {
  return Packer(group, settings).pack(guard);
}

}  // namespace covey
