#pragma once

#include "formats/onnx/file.hpp"

namespace covey::from_onnx {

/// The nodes that cannot be translated, so that the user learns of them all at once.
class Refusals {
 public:
  void add(const FileNode& node, const std::string& reason);
  /// Refuses with a line for each operator and reason, if there is any.
  void require_none() const;

 private:
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nodes_;
};

}  // namespace covey::from_onnx
