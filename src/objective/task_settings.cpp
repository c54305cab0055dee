#include <fmt/ranges.h>
#include <utility>

#include "base/error.hpp"
#include "data/name_lists.hpp"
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

template <class T>
T item_for(const std::vector<T>& list, std::size_t which, const std::vector<std::string>& outputs,
           const char* option) {
  if (list.size() == 1 || list.size() == outputs.size()) return list[which % list.size()];
  throw AgreedError(
      Status::usage,
      fmt::format("--{} has {} entries, but the model has {}", option, list.size(),
                  outputs.size() == 1 ? "one output"
                                      : fmt::format("the outputs {}", fmt::join(outputs, ", "))));
}

Option loss_weights_option(std::vector<double>& target) {
  Option option = option::reals(
      {"loss-weights", "LIST", "Multiply the loss of each output by this"}, target, {});
  option.set = [set_list = option.set](const std::string& text) {
    std::vector<std::string> numbers = names_in(text);
    std::ranges::replace(numbers, "", "1");
    set_list(fmt::format("{}", fmt::join(numbers, ",")));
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

TaskSettings TaskSettings::of_output(std::size_t which,
                                     const std::vector<std::string>& outputs) const {
  TaskSettings own = *this;
  own.losses.clear();
  if (!losses.empty()) own.loss = item_for(losses, which, outputs, "loss");
  if (!loss_weights.empty())
    own.loss_weights = {item_for(loss_weights, which, outputs, "loss-weights")};
  return own;
}

Option loss_option(TaskSettings& s, const std::string& help) {
  const auto set = [&s](const std::string& text) {
    const std::vector<std::string> names = names_in(text);
    const auto called = [](const std::string& name) {
      return LossKind(choose(name, kLossNames, "--loss"));
    };
    s.losses.clear();
    s.loss = names.size() < 2 ? std::optional(called(text)) : std::nullopt;
    if (s.loss) return;
    for (const std::string& name : names)
      s.losses.push_back(name.empty() ? std::nullopt : std::optional(called(name)));
    if (std::ranges::count(s.losses, LossKind::own) > 0)
      refuse("--loss own is for all the outputs together");
  };
  const auto get = [&s] {
    std::vector<std::string_view> names;
    for (const std::optional<LossKind>& loss : s.losses.empty() ? std::vector{s.loss} : s.losses)
      names.push_back(loss ? name_of(*loss, kLossNames) : "");
    return fmt::format("{}", fmt::join(names, ","));
  };
  return {"loss", "NAMES", help, set, get, true};
}

Options options_of(TaskSettings& s) {
  return {
      loss_option(s, fmt::format("For all outputs or for each, one of {} (default: by the targets)",
                                 fmt::join(kLossNames, ", "))),
      loss_weights_option(s.loss_weights),
      class_weights_option(s),
      option::whole({"ignore-label", "N", "Targets that count in no loss and no score"}, s.ignored,
                    -option::kMostWhole),
      standardize_option(s.standardize),
      keep_head_option(s.keeps_head)};
}

}  // namespace covey
