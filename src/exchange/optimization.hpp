#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/index.hpp"
#include "kernels/update_rule.hpp"

namespace covey {

/// Parameters that are updated alike. A framework's group is several of these if its members differ
/// in their decay, or in the steps that they have taken.
struct UpdateGroup {
  op::UpdateRule rule;
  std::optional<std::set<std::string>> members;  ///< nothing for all
  Index column = 0;                              ///< which of a step's rates is its own
  bool decays_all = false;                       ///< norms and biases too
  double dampening = 0;                          ///< SGD's
  double rate_decay = 0;                         ///< Adagrad's
  double momentum_decay = 0.004;                 ///< NAdam's
  Index steps_before = 0;                        ///< the run's first
  double momentum_product = 1;                   ///< NAdam's, over those steps

  bool has(const std::string& name) const { return !members || members->contains(name); }
};

/// A moving average of the weights.
struct Averaging {
  double decay = 0;
  bool covers_statistics = true;
  bool has_begun = false;     ///< before the run; otherwise it starts as the first step's result
  Index overwrite_every = 0;  ///< so many steps, it replaces the weights; 0 is never
};

/// All that turns a step's gradients into new weights, but for the rates. The groups share their
/// optimiser and their clipping. A parameter in none of them stays as it is.
struct Optimization {
  std::vector<UpdateGroup> groups;
  std::optional<Averaging> averaging;

  const op::UpdateRule& common_rule() const { return groups.front().rule; }

  std::vector<op::Slot> slots() const {
    std::vector<op::Slot> kept;
    for (const op::Slot slot : op::kSlots) {
      if (std::ranges::any_of(groups, [&](const auto& group) { return group.rule.keeps(slot); }))
        kept.push_back(slot);
    }
    if (averaging) kept.push_back(op::Slot::average);
    return kept;
  }
};

/// For each op::Slot, a value for each trained weight, in the order of a ParameterLayout. The
/// average goes on to the layout's end. An empty one stands for zeros, or is not kept.
struct SlotValues {
  std::array<std::vector<float>, op::kSlots.size()> all;

  std::vector<float>& operator[](op::Slot slot) { return all[static_cast<std::size_t>(slot)]; }
  const std::vector<float>& operator[](op::Slot slot) const {
    return all[static_cast<std::size_t>(slot)];
  }
};

}  // namespace covey
