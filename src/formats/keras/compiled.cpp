#include "formats/keras/compiled.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace covey::keras {
namespace {

/// By Keras's names, in small letters without underscores.
const std::map<std::string, std::string> kLosses{{"categoricalcrossentropy", "cross-entropy"},
                                                 {"sparsecategoricalcrossentropy", "cross-entropy"},
                                                 {"binarycrossentropy", "bce"},
                                                 {"bce", "bce"},
                                                 {"meansquarederror", "mse"},
                                                 {"mse", "mse"},
                                                 {"meanabsoluteerror", "l1"},
                                                 {"mae", "l1"},
                                                 {"huber", "huber"},
                                                 {"huberloss", "huber"}};

/// Keras saves its own functions by these names, whichever of their short ones was used.
constexpr std::array<std::string_view, 6> kLossFunctions{
    "categorical_crossentropy", "sparse_categorical_crossentropy",
    "binary_crossentropy",      "mean_squared_error",
    "mean_absolute_error",      "huber"};

constexpr std::array<std::string_view, 7> kOptimizers{"sgd",   "adam",    "adamw",   "rmsprop",
                                                      "nadam", "adagrad", "adadelta"};

/// Keras has often rounded it to float32 already, and 0.001 reads better than what that became.
std::string spelled(const Config& number) {
  return fmt::format("{}", static_cast<float>(number.number()));
}

/// A loss or an optimiser, which may be given as a name, a function or an object.
struct Choice {
  std::string name;
  Config config;
  bool is_users = false;  ///< whatever it is called

  explicit Choice(const Config& given) : config(given["config"]) {
    name = given.is_text() ? given.text() : given["class_name"].text("of several parts");
    const bool is_function = name == "function";
    if (is_function) name = config.text();
    is_users = is_function ? std::ranges::count(kLossFunctions, name) == 0 : is_custom(given);
  }

  /// Empty for the user's own.
  std::string plain_name() const {
    if (is_users) return "";
    std::string plain = lowercase(name);
    std::erase(plain, '_');
    return plain;
  }

  std::string text() const {
    return fmt::format("{:.80}{}", name, is_users ? " (as Python code)" : "");
  }
};

/// What keeps Covey's loss from being the same. Empty if nothing does.
std::string misfit(const Choice& choice, const std::string& loss, const KerasTensor& output) {
  const Ending ending = output.ending;
  const std::string reduction = choice.config["reduction"].text("none");
  if (choice.config.has("reduction") && reduction != "sum_over_batch_size" && reduction != "auto" &&
      reduction != "mean")
    return fmt::format("the reduction {:?}", reduction);
  if (choice.config["delta"].number(1) != 1) return "another delta than 1";
  if (loss == "cross-entropy" && choice.config["axis"].integer(-1) != (output.is_turned ? 1 : -1))
    return "another axis than that of the channels";
  if (loss != "bce" && loss != "cross-entropy") return "";
  const Ending wanted = loss == "bce" ? Ending::sigmoid : Ending::softmax;
  const bool gives_logits =
      ending == Ending::none || (ending == Ending::log_softmax && loss != "bce");
  if (ending == wanted || (gives_logits && choice.config["from_logits"].is_set())) return "";
  return fmt::format("no final {} in the model", name_of(wanted, kEndingNames));
}

/// A table has them by name, a list by place, and a single one serves all. Null if it has none.
Config for_output(const Config& given, const std::vector<End>& ends, std::size_t output) {
  if (given.has("class_name") || (!given.is_list() && !given.is_table())) return given;
  const std::vector<Config> items = given.items();
  if (items.size() == 1 && (given.is_list() || ends.size() == 1))
    return for_output(items.front(), ends, output);
  if (given.is_table()) return given[ends[output].name].otherwise(given[ends[output].layer]);
  return items.size() == ends.size() ? items[output] : given;
}

/// Covey's name for it. Empty if Covey lacks it, which `conventions` then say.
std::string loss_for(const Choice& choice, const KerasTensor& output, Conventions& conventions) {
  const auto found = kLosses.find(choice.plain_name());
  const std::string problem = found != kLosses.end() ? misfit(choice, found->second, output) : "";
  if (found != kLosses.end() && problem.empty()) return found->second;
  conventions.needs["loss"] = fmt::format("was compiled with the loss {}{}, which Covey lacks",
                                          choice.text(), problem.empty() ? "" : " and " + problem);
  return "";
}

/// Covey has one value of such an option for all outputs of classes. Empty stands for none.
void agree_on(const std::string& option, const std::set<std::string>& values,
              Conventions& conventions) {
  if (values.size() > 1)
    conventions.needs[option] = "was compiled with losses that differ in this setting";
  else if (!values.empty() && !values.begin()->empty())
    conventions.defaults[option] = *values.begin();
}

void read_losses(const Config& compiled, const std::vector<End>& ends, const KerasTensors& outputs,
                 Conventions& conventions) {
  if (!compiled["loss"].is_set()) return;
  std::vector<std::string> losses(ends.size()), weights(ends.size(), "0");
  std::set<std::string> shares, labels;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    const Config given = for_output(compiled["loss"], ends, i);
    if (!given.is_set()) continue;
    const Choice choice(given);
    losses[i] = loss_for(choice, outputs[i], conventions);
    const Config weight = for_output(compiled["loss_weights"], ends, i);
    weights[i] = weight.is_number() ? spelled(weight) : "1";
    if (losses[i] != "cross-entropy" && losses[i] != "bce") continue;
    const Config share = choice.config["label_smoothing"], label = choice.config["ignore_class"];
    shares.insert(share.is_set() ? spelled(share) : "");
    labels.insert(label.is_null() ? "" : std::to_string(label.integer()));
  }
  if (!conventions.needs.contains("loss"))
    conventions.defaults["loss"] = fmt::format("{}", fmt::join(losses, ","));
  if (std::ranges::count(weights, "1") < std::ssize(weights))
    conventions.defaults["loss-weights"] = fmt::format("{}", fmt::join(weights, ","));
  agree_on("label-smoothing", shares, conventions);
  agree_on("ignore-label", labels, conventions);
}

void read_rate(const Config& config, Conventions& conventions) {
  const Config rate = config["learning_rate"].otherwise(config["lr"]);
  if (rate.is_table() || config["decay"].is_set()) {
    conventions.needs["lr"] =
        "was compiled with a schedule for its rate, for which Covey has --schedule";
  } else if (!rate.is_null()) {
    conventions.optimizer_defaults["lr"] = spelled(rate);
  }
}

void read_settings(const Config& config, Conventions::Defaults& defaults) {
  for (const auto& [key, option] : {std::pair{"momentum", "momentum"},
                                    {"weight_decay", "weight-decay"},
                                    {"epsilon", "eps"},
                                    {"rho", "betas"}}) {
    if (config[key].is_set()) defaults[option] = spelled(config[key]);
  }
  if (config.has("beta_1"))
    defaults["betas"] = spelled(config["beta_1"]) + ',' + spelled(config["beta_2"]);
  for (const char* key : {"amsgrad", "centered"}) {
    if (config[key].is_set()) defaults[key] = "true";
  }
  if (config["use_ema"].is_set()) {
    defaults["ema"] = spelled(config["ema_momentum"]);
    defaults["ema-scope"] = "final";
  }
  if (config["nesterov"].is_set() && config["momentum"].is_set()) defaults["nesterov"] = "true";
  for (const auto& [key, scope] :
       {std::pair{"clipvalue", "value"}, {"global_clipnorm", "all"}, {"clipnorm", "tensor"}}) {
    if (!config[key].is_set()) continue;
    defaults["clip-norm"] = spelled(config[key]);
    defaults["clip-scope"] = scope;
  }
}

void read_optimizer(const Config& given, Conventions& conventions) {
  if (!given.is_set()) return;
  const Config inner = given["config"]["inner_optimizer"];  // of mixed precision
  Choice choice(is_custom(given) ? given : inner.otherwise(given));
  if (choice.name.starts_with("Custom>") && choice.config.has("jit_compile"))
    choice.name.erase(0, choice.name.find('>') + 1);  // as Keras 2 calls its own
  const std::string name = choice.plain_name();
  if (std::ranges::count(kOptimizers, name) == 0) {
    conventions.needs["optimizer"] =
        fmt::format("was compiled with the optimiser {}, which Covey lacks", choice.text());
    return;
  }
  const bool starts_otherwise =
      static_cast<float>(choice.config["initial_accumulator_value"].number(0.1)) != 0.1F;
  for (const std::string key :
       {"ema_overwrite_frequency", "gradient_accumulation_steps", "initial_accumulator_value"}) {
    if (key.starts_with("initial") ? !starts_otherwise : !choice.config[key].is_set()) continue;
    conventions.needs["optimizer"] =
        fmt::format("was compiled with {} and {}, which Covey lacks", choice.name, key);
  }
  conventions.optimizer_defaults["optimizer"] = name;
  read_rate(choice.config, conventions);
  read_settings(choice.config, conventions.optimizer_defaults);
}

}  // namespace

Conventions conventions_from(const Config& compiled, const std::vector<End>& ends,
                             const KerasTensors& outputs) {
  Conventions conventions{.defaults = {{"formulas", "keras"}}};
  for (const KerasTensor& output : outputs) conventions.endings.push_back(output.ending);
  read_losses(compiled, ends, outputs, conventions);
  read_optimizer(compiled["optimizer"].otherwise(compiled["optimizer_config"]), conventions);
  return conventions;
}

}  // namespace covey::keras
