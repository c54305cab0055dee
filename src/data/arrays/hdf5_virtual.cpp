#include "data/arrays/hdf5_virtual.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/files.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

/// The folders in which HDF5 looks for the sources of a data set in `file`.
std::vector<fs::path> search_path(const fs::path& file) {
  constexpr std::string_view kOrigin = "${ORIGIN}";
  const fs::path home = fs::absolute(file).parent_path();
  const char* prefixes = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream list(prefixes != nullptr ? prefixes : "");
  std::vector<fs::path> folders;
  for (std::string prefix; std::getline(list, prefix, ':');) {
    if (prefix.starts_with(kOrigin)) prefix.replace(0, kOrigin.size(), home.string());
    folders.emplace_back(prefix);
  }
  folders.insert(folders.end(), {home, fs::path("."), fs::weakly_canonical(file).parent_path()});
  return folders;
}

/// Empty if it is nowhere. An absolute name that leads nowhere counts by its last part.
std::string locate(const fs::path& source, const std::string& file) {
  if (source == ".") return file;
  if (source.is_absolute() && covey::exists(source)) return source;
  for (const fs::path& folder : search_path(file)) {
    const fs::path path = folder / (source.is_absolute() ? source.filename() : source);
    if (covey::exists(path)) return path;
  }
  return "";
}

std::string text_of(decltype(H5Pget_virtual_filename) get, hid_t creation, std::size_t mapping) {
  std::string text(std::max<ssize_t>(0, get(creation, mapping, nullptr, 0)), '\0');
  get(creation, mapping, text.data(), text.size() + 1);
  return text;
}

}  // namespace

std::vector<std::string> virtual_sources(const HighFive::DataSet& dataset, const std::string& file,
                                         const std::string& origin) {
  const auto creation = dataset.getCreatePropertyList();
  std::size_t count = 0;
  H5Pget_virtual_count(creation.getId(), &count);
  std::set<std::pair<std::string, std::string>> sources;
  for (std::size_t i = 0; i < count; ++i) {
    sources.emplace(text_of(H5Pget_virtual_filename, creation.getId(), i),
                    text_of(H5Pget_virtual_dsetname, creation.getId(), i));
  }
  std::vector<std::string> paths;
  for (const auto& [source, name] : sources) {
    // A pattern stands for as many sources as there are.
    if ((source + name).find('%') != std::string::npos) continue;
    const std::string path = locate(source, file);
    if (path.empty() || !open_hdf5(path).exist(name)) {
      refuse("{} is virtual, and its source '{}' in {} is missing", origin, name, source);
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace covey
