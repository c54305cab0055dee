#include "data/packing/pack_settings.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/write_guard.hpp"
#include "data/collections/file_table.hpp"
#include "data/collections/pattern.hpp"
#include "data/collections/picture_arrays.hpp"
#include "data/label_file.hpp"
#include "data/listing.hpp"

namespace covey {
namespace {

void check_ending(const std::string& out) {
  if (has_ending(out, std::array<std::string_view, 2>{".h5", ".hdf5"})) return;
  refuse("--out must end in .h5 or .hdf5, not '{}'", out);
}

/// Series in text have no columns to name.
bool is_table(const PackSettings& s) {
  const bool names_columns =
      !s.reading.masks.empty() || (!s.reading.labels.empty() && !labels_file(s.reading.labels));
  return !is_folder(s.source) && !is_pattern(s.source) &&
         (!s.files.empty() ||
          (names_columns &&
           has_ending(s.source, std::array<std::string_view, 3>{".csv", ".tsv", ".txt"})));
}

/// Those that only pack reads.
std::optional<Collection> collection_of(const PackSettings& s) {
  if (is_table(s)) return collection_in_table(s.source, {s.files, s.groups}, s.root, s.reading);
  if (!s.files.empty() || !s.root.empty())
    refuse("--files and --root are for a table that names files, which {} is not", s.source);
  return std::nullopt;
}

}  // namespace

Options options_of(PackSettings& s) {
  return {
      option::text({"out", "FILE", "The .h5 file to write"}, s.out),
      option::text({"files", "COLUMN", "Of a table: the image files. --labels lists its targets"},
                   s.files),
      option::text({"root", "FOLDER", "Where those files are (default: beside the table)"}, s.root),
      option::text({"groups", "NAME",
                    "The column or array of what must stay in one split (default: groups)"},
                   s.groups),
      skipping_option(s.reading),
      overwrite_option(s.overwrite),
  };
}

OpenData open_source(const Group& group, const PackSettings& settings) {
  std::optional<Collection> collection;
  group.on_chief([&] {
    check_ending(settings.out);
    collection = collection_of(settings);
  });
  return group.broadcast_value(collection.has_value())
             ? open_pictures(group, collection.value_or(Collection{}), settings.reading,
                             kOnlyPacked)
             : open_data(group, settings.source, settings.reading, kOnlyPacked);
}

}  // namespace covey
