#include <fmt/ranges.h>

#include "base/error.hpp"
#include "objective/task_choice.hpp"

namespace covey {
namespace {

Option class_weights_option(TaskSettings& s) {
  Option option =
      option::reals({"class-weights", "balanced|LIST", "How much each class counts in the loss"},
                    s.class_weights, {});
  option.set = [&s, set_list = option.set](const std::string& text) {
    s.balances_classes = lowercase(text) == "balanced";
    set_list(s.balances_classes ? "" : text);
  };
  option.get = [&s, get_list = option.get] { return s.balances_classes ? "balanced" : get_list(); };
  return option;
}

Option loss_weights_option(std::vector<double>& target) {
  Option option = option::reals({"loss-weights", "X", "Multiply the loss by this"}, target, {});
  option.set = [&target, set_list = option.set](const std::string& text) {
    set_list(text);
    if (target.size() > 1) refuse("--loss-weights takes one number, as a model has one output");
  };
  return option;
}

Option keep_head_option(bool& target) {
  Option option = option::toggle(
      "keep-head", "Never replace an imported model's last layer: label k is output k", target);
  option.get = [&target] { return target ? "true" : ""; };
  return option;
}

Option standardize_option(std::optional<Standardize>& target) {
  Option option = option::choice(
      "standardize", "Scale to mean 0 and deviation 1, by all training data or by each sample",
      target, kStandardizeNames);
  option.implied = kStandardizeNames.front();
  option.set = [&target, set_mode = option.set](const std::string& text) {
    target.reset();
    if (text != "false") set_mode(text == "true" ? "channel" : text);
  };
  return option;
}

}  // namespace

Options options_of(TaskSettings& s) {
  Option loss = option::choice(
      "loss", fmt::format("One of {} (default: by the targets)", fmt::join(kLossNames, ", ")),
      s.loss, kLossNames);
  loss.placeholder = "NAME";
  return {loss,
          loss_weights_option(s.loss_weights),
          class_weights_option(s),
          option::whole({"ignore-label", "N", "Targets that count in no loss and no score"},
                        s.ignored, -option::kMostWhole),
          standardize_option(s.standardize),
          keep_head_option(s.keeps_head)};
}

}  // namespace covey
