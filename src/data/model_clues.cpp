#include "data/model_clues.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

void ModelClues::refuse_sizes(const std::string& examples) const {
  const std::string size = input ? fmt::format("{}", fmt::join(input->spatial(), "x")) : "N";
  if (is_trained && input)
    refuse("the samples differ in size: {}. The model takes {}, and --size {} would convert them",
           examples, shape_text(*input), size);
  refuse(
      "the samples differ in size: {}. Give one of these:\n"
      "  --patch N, to train on patches of each as it is\n"
      "  --size {}, to bring all to one size; with --augment resized-crop, from crops of each as "
      "it is\n"
      "  --resize pad, to pad them to the largest",
      examples, size);
}

}  // namespace covey
