#include "data/arrays/formats.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/arrays/uneven.hpp"
#include "data/listing.hpp"
#include "data/tables/lines.hpp"

namespace covey {
namespace {

/// The one array of an IDX or .npy file.
StoredArray open_single(const Contents& contents) {
  return is_npy(contents.first_bytes()) ? open_npy(contents) : open_idx(contents);
}

/// "train-images" for train-images-idx3-ubyte.gz, and "x_test" for x_test.npy.
std::optional<std::string> array_name(const std::string& entry) {
  std::string lower = lowercase(entry);
  if (lower.ends_with(".gz")) lower.resize(lower.size() - 3);
  if (lower.ends_with(".npy")) return entry.substr(0, lower.size() - 4);
  const std::size_t idx = lower.rfind("idx");
  if (idx == std::string::npos || idx == 0) return std::nullopt;
  if (!lower.ends_with("byte") && lower.size() > idx + 4) return std::nullopt;
  return entry.substr(0, idx - 1);
}

/// Files that people often take for one that Covey reads.
void refuse_lookalikes(const Contents& contents, std::string_view start) {
  const std::string& path = contents.file;
  if (start.empty()) refuse("{} is empty", path);
  if (!contents.is_plain && (!looks_like_text(start) || start.starts_with("MATLAB"))) {
    refuse("{} is gzipped, and is no IDX, .npy or text file; unpack it", path);
  }
  if (start.starts_with('\x80')) {
    refuse("{} is pickled, which only Python can read; save its arrays with numpy.savez", path);
  }
}

std::vector<StoredArray> arrays_in_file(const std::string& path) {
  if (auto arrays = open_cifar(path); !arrays.empty()) return arrays;
  const Contents contents = Contents::of_file(path);
  const std::string start = contents.first_bytes();
  if (is_npy(start) || is_idx(start)) {
    return {named_array("images", [&] { return open_single(contents); })};
  }
  refuse_lookalikes(contents, start);
  if (is_classic_netcdf(start)) return open_classic_netcdf(path);
  if (start.starts_with("PK")) return open_npz(path);
  if (start.starts_with("MATLAB 5")) return open_matlab_arrays(path);
  // HDF5's signature may come after a block of anything, so only its library can tell.
  try {
    return open_hdf5_arrays(path);
  } catch (const Error&) {
    if (start.starts_with("\x89HDF") || start.starts_with("MATLAB")) throw;
  }
  if (looks_like_text(start)) return open_series(path);
  refuse("{} is not an HDF5, NetCDF, MATLAB, .npz, .npy, IDX, CIFAR or text file", path);
}

std::vector<StoredArray> arrays_in_folder(const std::string& folder) {
  for (const char* mark : {".zgroup", ".zarray", "zarr.json"}) {
    if (exists(path_in(folder, mark)))
      refuse(
          "{} is a Zarr store. Open it in Python, with zarr or xarray, and give its arrays to "
          "covey.fit",
          folder);
  }
  std::vector<StoredArray> arrays = open_cifar(folder);
  if (!arrays.empty()) return arrays;
  // In this order a file comes before its gzipped twin, which is then passed over.
  for (const std::string& entry : visible_names(folder)) {
    const auto name = array_name(entry);
    const std::string path = path_in(folder, entry);
    if (!name || is_folder(path) || std::ranges::count(arrays, name, &StoredArray::name) > 0) {
      continue;
    }
    arrays.push_back(named_array(*name, [&] { return open_single(Contents::of_file(path)); }));
  }
  return arrays;
}

}  // namespace

std::vector<StoredArray> open_arrays(const std::string& path) {
  std::vector<StoredArray> arrays = is_folder(path) ? arrays_in_folder(path) : arrays_in_file(path);
  join_shapes(arrays);
  return arrays;
}

}  // namespace covey
