#pragma once

#include <array>
#include <string>

#include "base/options.hpp"
#include "base/shape.hpp"

namespace covey {

/// The key of the model file's text in the metadata of an export.
inline constexpr const char* kModelKey = "covey_model";

enum class ExportFormat : std::uint8_t { onnx, safetensors, keras };
inline constexpr std::array<std::string_view, 3> kExportFormatNames{"onnx", "safetensors", "keras"};

/// The one that the ending of --out names.
ExportFormat export_format_of(const std::string& path);

struct ExportSettings {
  bool accepts_unscaled = false;
};

Options options_of(ExportSettings& settings);

/// On the seal of an exported file.
inline constexpr std::string_view kExportKind = "export";

/// What `export_model` wrote.
struct Exported {
  std::string inputs, outputs;  ///< in words, with their shapes in the order of the format
  Index step = 0;
  std::size_t bytes = 0;
  std::string duties;  ///< the scaling that is left to the user's code, to follow "must"
};

/// Writes the model of the file `source` to `path`.
Exported export_model(const std::string& source, ExportFormat format, const std::string& path,
                      const ExportSettings& settings = {});

}  // namespace covey
