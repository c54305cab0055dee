#pragma once

#include "model/model_builder.hpp"

/// Models from other frameworks. A new importer is a row in the table of importers.cpp, which makes
/// its files work wherever a model, weights or a run is named.
namespace covey {

/// The built-in model of this name, in any letter case, or else the file at this path, which may be
/// one to import.
ModelFile find_model(const std::string& name);

/// The samples that a model is to get.
struct GivenSamples {
  Shape shape;
  std::string layout;  ///< of their array, if the user has stated it
};

/// Whether the contents are of a format that Covey imports.
bool is_importable(const std::string& path);
/// Reads such a file, on the calling rank alone.
ImportedModel import_model(const std::string& path);
/// An ONNX file may leave open at which end its input has the channels. This gives the model whose
/// input takes an array of its own shape as that lies.
ModelFile with_axes_of(const GivenSamples& samples, const ModelFile& model);

}  // namespace covey
