#pragma once

#include "formats/imported_model.hpp"

/// Keras's models, in and out. Only their configuration and their arrays are read: a layer is known
/// by the name of its class, and nothing in a file is ever run.
namespace covey::keras {

struct SavedModel;

/// Whether it is a .keras file, or an .h5 of Keras's.
bool is_model(const std::string& path);
ImportedModel import_file(const std::string& path);
/// The same for what has been opened. Its refusals do not name the file.
ImportedModel import_saved(const SavedModel& saved, const std::string& path);

/// The bytes of a .keras file of the model that `file` was imported from, with these weights and
/// for inputs of these shapes.
std::string encode(const ModelFile& file, const std::vector<Shape>& inputs,
                   const NamedArrays& weights);

}  // namespace covey::keras
