#pragma once

#include "formats/onnx/file.hpp"
#include "model/model_file.hpp"

namespace covey::from_onnx {

/// What Covey's own export has around its layers: the scaling at both ends, and what the outputs
/// stand for. Read back, these are the model's again, and no layers.
class OwnExport {
 public:
  /// Takes the scaling out of the file's graph, if Covey wrote it.
  explicit OwnExport(File& file);

  /// Gives it all to the model that the file has become.
  void restore(ModelFile& model) const;

 private:
  void take_off_scaling(File& file, const std::string& prefix, FileNode* shift);

  std::map<std::string, Normalization> inputs_;  ///< by their names
  Entries metadata_;
};

}  // namespace covey::from_onnx
