#include "formats/keras/compiled.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/keras/saved_model.hpp"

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
    name = given.is_table() ? given["class_name"].text() : given.text();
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
std::string misfit(const Choice& choice, const std::string& loss, Ending ending) {
  const std::string reduction = choice.config["reduction"].text("none");
  if (choice.config.has("reduction") && reduction != "sum_over_batch_size" && reduction != "auto" &&
      reduction != "mean")
    return fmt::format("the reduction {:?}", reduction);
  if (choice.config["delta"].number(1) != 1) return "another delta than 1";
  if (loss == "cross-entropy" && choice.config["axis"].integer(-1) != -1)
    return "another axis than -1";
  if (loss != "bce" && loss != "cross-entropy") return "";
  const Ending wanted = loss == "bce" ? Ending::sigmoid : Ending::softmax;
  const bool gives_logits =
      ending == Ending::none || (ending == Ending::log_softmax && loss != "bce");
  if (ending == wanted || (gives_logits && choice.config["from_logits"].is_set())) return "";
  return fmt::format("no final {} in the model", name_of(wanted, kEndingNames));
}

/// It may be in a list or a table, for the one output.
Config for_the_output(Config given) {
  while (given.is_set() && !given.has("class_name") && (given.is_list() || given.is_table()))
    given = given.items().front();
  return given;
}

void read_loss(const Config& given, Conventions& conventions) {
  if (!given.is_set()) return;
  const Choice choice(given);
  const auto found = kLosses.find(choice.plain_name());
  const std::string problem =
      found != kLosses.end() ? misfit(choice, found->second, conventions.ending()) : "";
  if (found == kLosses.end() || !problem.empty()) {
    conventions.needs["loss"] =
        fmt::format("was compiled with the loss {}{}, which Covey lacks", choice.text(),
                    problem.empty() ? "" : " and " + problem);
    return;
  }
  conventions.defaults["loss"] = found->second;
  if (const Config share = choice.config["label_smoothing"]; share.is_set())
    conventions.defaults["label-smoothing"] = spelled(share);
  if (const Config label = choice.config["ignore_class"]; !label.is_null())
    conventions.defaults["ignore-label"] = std::to_string(label.integer());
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
  if (name != "sgd" && name != "adam" && name != "adamw" && name != "rmsprop") {
    conventions.needs["optimizer"] =
        fmt::format("was compiled with the optimiser {}, which Covey lacks", choice.text());
    return;
  }
  for (const char* key : {"amsgrad", "centered", "use_ema", "gradient_accumulation_steps"}) {
    if (!choice.config[key].is_set()) continue;
    conventions.needs["optimizer"] =
        fmt::format("was compiled with {} and {}, which Covey lacks", choice.name, key);
  }
  conventions.optimizer_defaults["optimizer"] = name;
  read_rate(choice.config, conventions);
  read_settings(choice.config, conventions.optimizer_defaults);
}

}  // namespace

Conventions conventions_from(const Config& compiled, Ending ending) {
  Conventions conventions{.endings = {ending}, .defaults = {{"formulas", "keras"}}};
  read_loss(for_the_output(compiled["loss"]), conventions);
  if (const Config weight = for_the_output(compiled["loss_weights"]);
      weight.is_number() && weight.number() != 1)
    conventions.defaults["loss-weights"] = spelled(weight);
  read_optimizer(compiled["optimizer"].otherwise(compiled["optimizer_config"]), conventions);
  return conventions;
}

}  // namespace covey::keras
