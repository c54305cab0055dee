#pragma once

#include <array>
#include <string>

#include "base/shape.hpp"

namespace covey {

/// The key of the model file's text in the metadata of an export.
inline constexpr const char* kModelKey = "covey_model";

enum class ExportFormat : std::uint8_t { onnx, safetensors };
inline constexpr std::array<std::string_view, 2> kExportFormatNames{"onnx", "safetensors"};

/// The one that the ending of --out names.
ExportFormat export_format_of(const std::string& path);

/// What `export_model` wrote.
struct Exported {
  Shape input, output;  ///< of a sample
  std::string output_name;
  Index step = 0;
  std::size_t bytes = 0;
};

/// Writes the model of the file `source` to `path`.
Exported export_model(const std::string& source, ExportFormat format, const std::string& path);

}  // namespace covey
