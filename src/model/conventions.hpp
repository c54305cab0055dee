#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/property.hpp"

namespace covey {

/// A function that ended an imported model. The losses of classes apply it themselves, so it is a
/// layer only under the losses of values.
enum class Ending : std::uint8_t { none, softmax, log_softmax, sigmoid };
inline constexpr std::array<std::string_view, 4> kEndingNames{"none", "softmax", "log_softmax",
                                                              "sigmoid"};

/// What an imported model expects of a run: the table [imported] of its model file.
struct Conventions {
  /// Options of `train`, without their dashes, and their values as a command line has them.
  using Defaults = std::map<std::string, std::string>;

  std::vector<Ending> endings;  ///< of the outputs
  /// For the options that the user does not give. `loss` and `pixel-scale` also hold where the file
  /// is only evaluated. A model that rescales its own input has {"pixel-scale", "1"}.
  Defaults defaults;
  /// Likewise `optimizer` and its settings. None holds if the user chooses another optimiser.
  Defaults optimizer_defaults;
  /// The options that training must be given, since the file asks for what Covey lacks. Each has
  /// its reason, which goes on from the file's name.
  Defaults needs;

  Ending ending(std::size_t output = 0) const {
    return output < endings.size() ? endings[output] : Ending::none;
  }

  static Conventions read(const Property& table);
  Property table() const;
};

}  // namespace covey
