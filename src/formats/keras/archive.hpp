#pragma once

#include "formats/keras/saved_model.hpp"

/// A .keras file is a ZIP archive of metadata.json, config.json and model.weights.h5.
namespace covey::keras {

bool is_archive(const std::string& path);
SavedModel open_archive(const std::string& path);

/// The bytes of one. The weights go by the paths of their variables.
std::string encode_archive(const std::string& metadata, const std::string& config,
                           const NamedArrays& weights);

}  // namespace covey::keras
