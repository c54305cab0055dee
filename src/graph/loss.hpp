#pragma once

namespace covey {

class Graph;

/// The function that training makes small.
class Loss {
 public:
  virtual ~Loss() = default;

  /// Ends a network's graph with the nodes that judge its outputs. They may refer to this.
  virtual void add_to(Graph& graph) const = 0;
};

}  // namespace covey
