#include "formats/keras/archive.hpp"

#include <hdf5.h>
#include <zip.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "formats/keras/variable_file.hpp"
#include "graph/declaration.hpp"
#include "hdf5/writing.hpp"

namespace covey::keras {
namespace {

constexpr const char* kMetadata = "metadata.json";
constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.weights.h5";
constexpr std::size_t kMostWeightBytes = kMaxValues * sizeof(float);

using Archive = std::shared_ptr<zip_t>;

Archive try_to_open(const std::string& path) {
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  return archive != nullptr ? Archive(archive, zip_discard) : nullptr;
}

/// It grows with what is really there, whatever size the archive claims.
std::string read_member(const Archive& archive, const char* name, std::size_t limit) {
  constexpr std::size_t kPiece = 1 << 20;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen(archive.get(), name, 0),
                                                                  zip_fclose);
  if (!member) refuse("cannot unpack its {}: {}", name, zip_strerror(archive.get()));
  std::string bytes;
  for (zip_int64_t count = 1; count > 0;) {
    const std::size_t size = bytes.size();
    if (size > limit) refuse("its {} is over {}", name, bytes_text(static_cast<double>(limit)));
    bytes.resize(size + kPiece);
    count = zip_fread(member.get(), &bytes[size], kPiece);
    if (count < 0) refuse("its {} is damaged: {}", name, zip_file_strerror(member.get()));
    bytes.resize(size + count);
  }
  return bytes;
}

struct FromImage {
  std::string& bytes;

  void apply(hid_t access) const {
    H5Pset_fapl_core(access, 1 << 20, false);
    H5Pset_file_image(access, bytes.data(), bytes.size());
  }
};

VariableFile open_image(std::string bytes) {
  HighFive::FileAccessProps properties;
  properties.add(FromImage{bytes});
  return VariableFile(
      HighFive::File("covey-keras-weights-in-memory", HighFive::File::ReadOnly, properties));
}

std::string replaced(std::string path, std::string_view now, std::string_view then) {
  for (auto at = path.find(now); at != std::string::npos; at = path.find(now, at + then.size())) {
    path.replace(at, now.size(), then);
  }
  return path;
}

/// Keras 2.12 and 2.13 call the groups of layers otherwise, and Keras 2 those of their parts.
std::string path_in(const VariableFile& file, const Variable& variable) {
  std::string path = variable.path;
  if (!file.has("layers")) path = replaced(path, "layers/", "_layer_checkpoint_dependencies/");
  const std::string part = variable.role.substr(0, variable.role.find('/')) + "_dense/";
  return file.has(path) ? path : replaced(path, part, '_' + part);
}

NamedArrays read_weights(const Archive& archive, std::size_t limit, const SavedLayer& model) {
  VariableFile file = open_image(read_member(archive, kWeights, limit));
  NamedArrays weights;
  for (const Variable& variable : model.all_variables())
    weights[variable.name] = file.read(path_in(file, variable));
  return weights;
}

std::string encode_weights(const NamedArrays& weights) {
  return hdf5_image([&](HighFive::File& file) {
    file.createGroup("vars");  // the model's own
    HighFive::DataSetCreateProps properties;
    properties.add(Timeless{});
    for (const auto& [path, array] : weights) {
      file.createDataSet<float>(path, HighFive::DataSpace(array.dims), properties)
          .write_raw(array.values.data());
    }
  });
}

std::string zipped(const std::vector<std::pair<const char*, std::string>>& members) {
  constexpr zip_uint16_t kFirstOfJanuary1980 = 33;  // so that equal contents are equal bytes
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_t* archive = memory ? zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr) : nullptr;
  if (archive == nullptr) fail("cannot make a ZIP archive in memory");
  zip_source_keep(memory.get());
  for (const auto& [name, bytes] : members) {
    const zip_int64_t index =
        zip_file_add(archive, name, zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    if (index < 0) fail("cannot add {} to a ZIP archive: {}", name, zip_strerror(archive));
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0);
  }
  zip_stat_t whole{};
  if (zip_close(archive) < 0 || zip_source_stat(memory.get(), &whole) < 0 ||
      zip_source_open(memory.get()) < 0)
    fail("cannot finish a ZIP archive in memory");
  std::string bytes(whole.size, '\0');
  zip_source_read(memory.get(), bytes.data(), bytes.size());
  return bytes;
}

}  // namespace

// One that is cut short has lost its list of members.
bool is_archive(const std::string& path) {
  const Archive archive = try_to_open(path);
  return archive ? zip_name_locate(archive.get(), kConfig, 0) >= 0
                 : lowercase(path).ends_with(".keras");
}

SavedModel open_archive(const std::string& path) {
  constexpr std::size_t kMostExpansion = 64;  // Keras compresses nothing, and weights shrink little
  const Archive archive = try_to_open(path);
  if (!archive) refuse("it is no ZIP archive, or is cut short or damaged");
  const Config metadata = Config::parse(read_member(archive, kMetadata, kMostConfigBytes));
  const Config model = Config::parse(read_member(archive, kConfig, kMostConfigBytes));
  const std::size_t limit = std::min(
      kMostWeightBytes, kMostConfigBytes + kMostExpansion * std::filesystem::file_size(path));
  return {metadata["keras_version"].text(), model, model["compile_config"],
          std::bind_front(read_weights, archive, limit)};
}

std::string encode_archive(const std::string& metadata, const std::string& config,
                           const NamedArrays& weights) {
  std::vector<std::pair<const char*, std::string>> members{{kMetadata, metadata},
                                                           {kConfig, config}};
  members.emplace_back(kWeights, encode_weights(weights));
  return zipped(members);
}

}  // namespace covey::keras
