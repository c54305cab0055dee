#include "data/risks.hpp"

#include "base/error.hpp"

namespace covey {
namespace {

struct Switch {
  const char *name, *help;
};

/// In the order of the risks.
constexpr std::array kSwitches{
    Switch{"accept-blanks", "Go on with arrays that were not all written, or with blank images"},
    Switch{"accept-scales", "Go on with values that lie on different scales"},
    Switch{"accept-labels", "Go on with splits or masks that seem to be labelled differently"},
    Switch{"accept-layout", "Go on with the guess of how many samples a shard holds"},
    Switch{"accept-seen", "Score on samples that the starting weights were trained on"},
    Switch{"accept-test", "Let the test split of --val choose, as if it were validation data"},
    Switch{"accept-fixed-targets", "Confirm that what --augment does changes no target"},
    Switch{"accept-untrained",
           "Train an imported model although some of its weights stay as they are"},
};

}  // namespace

std::string Accepted::confirmed(Risk risk, const std::string& finding) const {
  if (has(risk)) return finding;
  refuse("{}. To go on as it is, give --{}", finding,
         kSwitches.at(static_cast<std::size_t>(risk)).name);
}

Options Accepted::options_for(std::initializer_list<Risk> risks) {
  Options options;
  for (const Risk risk : risks) {
    const auto index = static_cast<std::size_t>(risk);
    bool& is_given = given_.at(index);
    options.push_back(option::toggle(kSwitches.at(index).name, kSwitches.at(index).help, is_given));
    options.back().get = [&is_given] { return is_given ? "true" : ""; };  // stored only if given
  }
  return options;
}

}  // namespace covey
