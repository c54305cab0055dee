#include "data/data_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/collections/pattern.hpp"
#include "data/copies.hpp"
#include "data/holding.hpp"
#include "data/name_lists.hpp"
#include "data/reading_memo.hpp"
#include "data/source.hpp"
#include "data/stacked_channels.hpp"
#include "data/stored_labels.hpp"

namespace covey {
namespace {

/// By all that decides their values.
struct Kept {
  std::map<std::string, Pixels> pixels;
  std::map<std::string, OpenData> folders;  ///< which take long to look through
};
std::optional<Kept> kept;  ///< nothing unless there are KeptImages

template <class T, class Make>
T kept_or_made(const Group& group, std::map<std::string, T> Kept::* all, const std::string& key,
               const Make& make) {
  if (kept && group.max(((*kept).*all).contains(key) ? 0 : 1) == 0) return ((*kept).*all).at(key);
  T made = make();
  if (kept) ((*kept).*all).insert_or_assign(key, made);
  return made;
}

/// All that decides the values besides the files.
std::string form_of(const StoredImages& stored, const ReadOptions& options) {
  const StoredArray& array = stored.array();
  return fmt::format("{}\n{} {} {} {} {} {} {}", array.name, stored.layout().name,
                     shape_text(stored.shape()), stored.bytes(),
                     name_of(stored.conversion().resize, kResizeNames), array.recipe,
                     options.fill.value_or(NAN), options.threshold.value_or(NAN));
}

// Behind a link, the file is the target's and the name is the link's, so the origin counts too.
std::string key_of(const StoredImages& stored, const ReadOptions& options) {
  const StoredArray& array = stored.array();
  return fmt::format("{}\n{}\n{}", absolute_path(array.file), array.origin,
                     form_of(stored, options));
}

OpenData open_or_share(const Group& group, const std::string& path, ReadOptions options,
                       const ModelClues& model) {
  const auto open = [&] { return open_data(group, path, options, model); };
  if (!group.broadcast_value(is_folder(path) || is_pattern(path))) return open();
  const std::string key = fmt::format(
      "{}\n{}{} {} {} {} {} {} {} {} {} {} {}", path, to_toml(options_of(options)),
      options.ports.input, options.as_trained.images, shape_text(model.input.value_or(Shape{})),
      model.gives_maps, model.is_trained, model.takes_any_size,
      model.resize ? name_of(*model.resize, kResizeNames) : "", model.takes_crops,
      options.as_trained.is_early, model.space && !model.space->is_turned,
      model.space ? model.space->spacing_text() : "");
  OpenData data = kept_or_made(group, &Kept::folders, key, open);
  data.options.accepted = options.accepted;
  data.options.as_trained = options.as_trained;
  data.options.ports = options.ports;
  data.options.memo = options.memo;
  data.options.progress = options.progress;
  return data;
}

RowSupply supply_of(const Group& group, const StoredImages& stored, bool is_read_once) {
  // The readers of HDF5, ZIP and shards keep state, which several arrays may share.
  static std::mutex one_at_a_time;
  const auto images = std::make_shared<const StoredImages>(stored);
  const auto lock = [needs_it = !stored.array().offset] {
    return needs_it ? std::unique_lock(one_at_a_time) : std::unique_lock<std::mutex>();
  };
  const StoredArray& array = stored.array();
  RowSupply supply{.origin = array.origin,
                   .most_held = is_read_once ? kPieceBytes : kMostHeldBytes};
  supply.read = [=](Range rows, const Sink& sink) {
    const auto held = lock();
    images->read(rows, sink);
  };
  supply.expect = [=](Index row) {
    const auto held = lock();
    images->array().expect_row(row);
  };
  if (stored.has_boxes()) {
    supply.read_box = [=](Index row, const Box& box, std::span<std::byte> bytes) {
      const auto held = lock();
      images->read_box(row, box, bytes);
    };
  }
  // What is small and quick is read whole, which shows a wrong checksum.
  supply.has_rows = stored.has_rows() && (stored.bytes() > supply.most_held || !stored.is_quick());
  supply.is_quick = stored.is_quick() || (is_read_once && stored.has_rows() && array.grain == 1);
  group.agree([&] {
    supply.outline = stored.outline();
    if (stored.can_be_mapped())
      supply.outline.memory = Mapping::of_file(array.file, *array.offset, stored.bytes());
  });
  return supply;
}

Review review_of(const Group& group, const StoredImages& stored, const Field& field, Role role,
                 const OpenData& data) {
  const ReadOptions& options = data.options;
  // Image files are checked as they are read.
  const Review::Reach reach = options.memo ? Review::Reach::all
                              : options.is_read_once && data.is_of_files()
                                  ? Review::Reach::a_few
                                  : Review::Reach::all_floats;
  const auto read = [&] {
    const Review review = Review::of(group, field, reach, options.progress);
    group.agree([&] { review.check(stored.array().origin, role); });
    return review;
  };
  if (!options.memo || !field.reader || !stored.is_quick()) return read();

  bool is_recalled = true;
  const auto find_out = [&] {
    is_recalled = false;
    return read().numbers();
  };
  Review review = Review::from_numbers(
      options.memo->recall(group, stored.array(), form_of(stored, options), find_out));
  review.is_recalled = is_recalled;
  return review;
}

/// On any thread, and with only the review that keeps NaN out.
Pixels delivered_pixels(const StoredImages& stored, Role role) {
  Field field = stored.outline();
  field.memory = Mapping::on_heap(field.bytes());
  stored.read({0, field.count}, filling(field.memory.bytes()));
  Review review;
  const bool are_floats = stored.array().element.kind == Element::Kind::real;
  for (Index row = 0; are_floats && row < field.count; ++row) review.add(field.row(row), row);
  review.check(stored.array().origin, role);
  field.has_gaps = review.has_gaps();
  return {field, review};
}

Pixels pixels_of(const Group& group, const StoredImages& stored, Role role, const OpenData& data) {
  const ReadOptions& options = data.options;
  if (options.feeding.is_delivery) return delivered_pixels(stored, role);
  const std::string key = key_of(stored, options) + (options.memo ? " whole" : "");
  return kept_or_made(group, &Kept::pixels, key, [&] {
    Field field = held(group, supply_of(group, stored, options.is_read_once), options.progress);
    require_same_copy(group, field, stored.array().origin);
    const Review review = review_of(group, stored, field, role, data);
    field.has_gaps = review.has_gaps();
    return Pixels{field, review};
  });
}

/// Stops at the first value that does not.
bool share_fits_a_byte(const Group& group, const StoredArray& array) {
  struct Beyond {};
  const Sink look = numbers_sink(array.element, [](std::span<const double> numbers) {
    if (std::ranges::any_of(numbers, [](double x) { return x < 0 || x > 255; })) throw Beyond();
  });
  try {
    if (array.read_rows)
      array.read_rows(Range{0, array.rows()}.part(group.rank(), group.size()), look);
    if (!array.read_rows && group.is_chief()) array.read(look);
  } catch (const Beyond&) {
    return false;
  }
  return true;
}

}  // namespace

KeptImages::KeptImages() { kept.emplace(); }

KeptImages::~KeptImages() { kept.reset(); }

DataFile::DataFile(const Group& group, const std::string& path, const ReadOptions& options,
                   const ModelClues& model)
    : DataFile(group, path, open_or_share(group, path, options, model), model) {}

DataFile::DataFile(Group group, std::string path, OpenData data, const ModelClues& model)
    : group_(std::move(group)), path_(std::move(path)), opened_(std::move(data)) {
  require_same_copy(group_, opened_.arrays, path_);
  group_.agree([&] {
    if (!opened_.options.pixel_scales.empty()) refuse("--pixel-scale takes one number here");
    stack_channels(path_, model, opened_);
    source_ = std::make_unique<Source>(path_, std::move(opened_.arrays), opened_.options, model);
    splits_ = source_->splits();
    for (const std::string& split : splits_) source_->space(split);  // which must be the model's
  });
}

template <class Ask>
auto DataFile::agreed(const Ask& ask) const {
  std::optional<decltype(ask())> answer;
  group_.agree([&] { answer.emplace(ask()); });
  return std::move(*answer);
}

DataFile::DataFile(DataFile&&) noexcept = default;

DataFile::~DataFile() = default;

std::optional<std::string> DataFile::find(const std::vector<std::string>& preferred) const {
  const auto found = std::ranges::find_first_of(preferred, splits_);
  return found == preferred.end() ? std::nullopt : std::optional(*found);
}

std::string DataFile::require(const std::vector<std::string>& preferred) const {
  if (auto split = find(preferred)) return *split;
  throw AgreedError(Status::usage, fmt::format("{} has no split '{}', only: {}", path_,
                                               preferred.front(), fmt::join(splits_, ", ")));
}

Shape DataFile::shape(const std::string& split) const {
  return agreed([&] { return source_->images(split).shape(); });
}

bool DataFile::keeps_sizes_for_crops(const std::string& split) const {
  return agreed([&] { return source_->keeps_sizes_for_crops(split); });
}

Shape DataFile::taken_shape(const std::string& split) const {
  return agreed([&] { return source_->taken_shape(split); });
}

Space DataFile::space(const std::string& split) const {
  return agreed([&] { return source_->space(split); });
}

std::optional<Resize> DataFile::resize(const std::string& split) const {
  return agreed([&] { return source_->resize(split); });
}

bool DataFile::fits_a_byte(const std::string& split) const {
  if (fits_a_byte_.contains(split)) return fits_a_byte_.at(split);
  const StoredArray array = agreed([&] { return source_->images(split).array(); });
  const auto count_misfits = [&] {
    const bool mine = agreed([&] { return share_fits_a_byte(group_, array); });
    return std::vector{group_.sum(mine ? 0 : 1)};
  };
  const std::shared_ptr<ReadingMemo>& memo = opened_.options.memo;
  const bool is_large = array.size() * static_cast<double>(array.element.size) > kMostHeldBytes;
  const std::vector misfits =
      memo && is_large && !array.is_slow
          ? memo->recall(group_, array, "bytes " + array.name, count_misfits)
          : count_misfits();
  return fits_a_byte_[split] = misfits.front() == 0;
}

std::optional<double> DataFile::pixel_scale() const {
  if (source_->is_side_table(splits_.front())) return 1;
  if (opened_.options.pixel_scale) return opened_.options.pixel_scale;
  const std::string& first = splits_.front();
  const bool are_wide = has_wide_integers(source_->image_array(first));
  return are_wide && !fits_a_byte(first) ? std::optional(1.0) : std::nullopt;
}

std::pair<StoredImages, double> DataFile::inputs(const std::string& split) const {
  const StoredImages images = agreed([&] { return source_->images(split); });
  if (const std::optional<double> scale = pixel_scale()) return {images, *scale};
  if (!has_wide_integers(images.array())) return {images, images.form().white()};
  return {fits_a_byte(split) ? source_->images(split, Type::u8) : images, 255};
}

bool DataFile::has_targets(const std::string& split) const {
  return source_->target_array(split) != nullptr;
}

bool DataFile::has_plain_labels(const std::string& split) const {
  const StoredArray* array = source_->target_array(split);
  return array != nullptr && are_plain_labels(*array);
}

void DataFile::require_targets(const std::string& split) const {
  if (has_targets(split)) return;
  shape(split);  // damaged images are the graver fault
  throw AgreedError(Status::usage,
                    fmt::format("{} has images but no labels; --labels names them. It holds:{}",
                                source_->origin(split), inventory(source_->arrays())));
}

std::string DataFile::targets_origin(const std::string& split) const {
  require_targets(split);
  return source_->target_array(split)->origin;
}

const Field& DataFile::numbers(const std::string& split, const Shape& sides) const {
  if (numbers_.contains(split) && (sides.rank() == 0 || sides == sides_.at(split)))
    return numbers_.at(split).field;
  sides_[split] = sides;
  require_targets(split);
  Pixels targets;
  if (const auto stored = agreed([&] { return source_->targets(split, sides); }))
    naming_damage([&] { targets = pixels_of(group_, *stored, Role::targets, opened_); });
  return (numbers_[split] = targets).field;
}

bool DataFile::are_numbers_known(const std::string& split) const {
  return numbers(split) && numbers_.at(split).review.is_recalled;
}

Review DataFile::review_of_numbers(const std::string& split) const {
  return numbers_.contains(split) ? numbers_.at(split).review : Review();
}

std::optional<Index> DataFile::padding(const std::string& split) const {
  return agreed([&] { return source_->padding(split); });
}

Labels DataFile::labels(const std::string& split) const {
  require_targets(split);
  Labels labels = agreed([&] { return *source_->labels(split); });
  require_same_copy(group_, labels.values, targets_origin(split));
  require_same_copy(group_, labels.class_names, path_);
  return labels;
}

std::vector<std::string> DataFile::class_names(const std::string& split) const {
  std::vector<std::string> names = agreed([&] { return source_->class_names(split); });
  require_same_copy(group_, names, path_);
  return names;
}

std::vector<std::string> DataFile::groups(const std::string& split,
                                          const std::string& array) const {
  std::vector<std::string> names = agreed([&] { return source_->groups(split, array); });
  require_same_copy(group_, names, path_);
  return names;
}

Dataset DataFile::outline(const std::string& split, const Review& review, bool with_targets) const {
  const auto [stored, divisor] = inputs(split);
  Dataset data{.name = split,
               .inputs = {stored.count(), stored.shape(), stored.form().type, divisor},
               .doubts = opened_.warnings,
               .origin = stored.array().origin,
               .review = review};
  group_.on_chief([&] {
    data.files = source_->files(split);
    data.sources = source_->sources(split);
    std::ranges::move(source_->doubts(split, with_targets), std::back_inserter(data.doubts));
    if (!opened_.drops_alpha || 2 * review.blank <= review.seen) return;
    data.doubts.push_back(opened_.options.accepted.confirmed(
        Risk::blanks,
        fmt::format(
            "{} of {} in {} are blank without their transparency, which is dropped; save them on a "
            "background",
            with_commas(review.blank), counted(review.seen, sample_noun(stored.shape())),
            data.origin)));
  });
  if (const Space scans = space(split); scans.is_turned) {
    data.notes.push_back(fmt::format(
        "the scans are in RAS orientation{}",
        scans.has_spacing() ? fmt::format(", with voxels of {} mm", scans.spacing_text()) : ""));
  }
  for (const std::string& name : source_->withheld()) {
    data.notes.push_back(fmt::format(
        "the labels of the split {} are all -1 or NaN, so it is taken as unlabelled", name));
  }
  return data;
}

Dataset DataFile::load(const std::string& split, const Field& targets) const {
  const auto [stored, divisor] = inputs(split);
  Pixels pixels;
  naming_damage([&] { pixels = pixels_of(group_, stored, Role::inputs, opened_); });
  Dataset data = outline(split, pixels.review, bool(targets));
  data.inputs = pixels.field;
  data.inputs.divisor = divisor;
  data.targets = targets;
  if (targets.reader) data.target_review = numbers_.at(split).review;
  if (data.inputs.reader && !stored.is_quick() && !opened_.options.is_read_once) {
    data.notes.push_back(fmt::format(
        "{} cannot be read sample by sample, so each start unpacks its {} into a temporary file; "
        "covey pack does that once",
        data.origin, bytes_text(static_cast<double>(stored.bytes()))));
  }
  return data;
}

void DataFile::naming_damage(const std::function<void()>& read) const {
  try {
    read();
  } catch (const AgreedError& error) {
    if (error.status() == Status::usage && opened_.name_all_damage)
      opened_.name_all_damage(group_, opened_.options.progress);
    throw;
  }
}

}  // namespace covey
