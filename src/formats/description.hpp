#pragma once

#include "formats/model_file.hpp"
#include "objective/objective.hpp"

namespace covey {

/// What it takes to use a set of weights.
struct Description {
  ModelFile model;
  Shape input;
  std::shared_ptr<const Objective> objective;
  std::optional<double> pixel_scale;

  Graph graph() const { return read_graph(model, {input, objective->outputs()}); }
};

/// Gives all ranks the chief's.
void broadcast(const Group& group, Description& description);

}  // namespace covey
