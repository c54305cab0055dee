#include "formats/onnx/plugin.hpp"
#include "formats/onnx/translator.hpp"
#include "graph/parameter_layout.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  from_onnx::File file;
  if (!covey_decode_onnx(std::as_bytes(input), file)) return;
  static const std::string folder = write_files(std::vector<std::uint8_t>(256), {"data"});
  const ImportedModel model = from_onnx::translate(std::move(file), folder + "/model.onnx");
  const ParameterLayout layout(read_graph(model.file, {}));
  require(layout.misfits(model.weights, layout.size()).empty());
  require(same_definition(model.file, model.file));
}
