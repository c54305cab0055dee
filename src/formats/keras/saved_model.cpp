#include "formats/keras/saved_model.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey::keras {
namespace {

constexpr std::size_t kLongestPath = 900;

struct Role {
  std::string_view family, name;
  const char* unless_off = "";  ///< the key that can switch it off
  bool is_trainable = true;
};

/// In the order in which Keras makes them.
constexpr std::array kRoles{
    Role{"Dense", "kernel"},
    Role{"Dense", "bias", "use_bias"},
    Role{"Conv", "kernel"},
    Role{"Conv", "bias", "use_bias"},
    Role{"ConvTranspose", "kernel"},
    Role{"ConvTranspose", "bias", "use_bias"},
    Role{"DepthwiseConv", "kernel"},
    Role{"DepthwiseConv", "bias", "use_bias"},
    Role{"SeparableConv", "depthwise_kernel"},
    Role{"SeparableConv", "pointwise_kernel"},
    Role{"SeparableConv", "bias", "use_bias"},
    Role{"BatchNormalization", "gamma", "scale"},
    Role{"BatchNormalization", "beta", "center"},
    Role{"BatchNormalization", "moving_mean", "", false},
    Role{"BatchNormalization", "moving_variance", "", false},
    Role{"LayerNormalization", "gamma", "scale"},
    Role{"LayerNormalization", "beta", "center"},
    Role{"GroupNormalization", "gamma", "scale"},
    Role{"GroupNormalization", "beta", "center"},
    Role{"Normalization", "mean", "", false},
    Role{"Normalization", "variance", "", false},
    Role{"Normalization", "count", "", false},
    Role{"PReLU", "alpha"},
    Role{"Embedding", "embeddings"},
    Role{"EinsumDense", "kernel"},
    Role{"EinsumDense", "bias", "bias_axes"},
    Role{"AdditiveAttention", "scale", "use_scale"},
    Role{"Attention", "scale", "use_scale"},
    Role{"Attention", "concat_score_weight", "score_mode"},
    Role{"MultiHeadAttention", "query/kernel"},
    Role{"MultiHeadAttention", "query/bias", "use_bias"},
    Role{"MultiHeadAttention", "key/kernel"},
    Role{"MultiHeadAttention", "key/bias", "use_bias"},
    Role{"MultiHeadAttention", "value/kernel"},
    Role{"MultiHeadAttention", "value/bias", "use_bias"},
    Role{"MultiHeadAttention", "output/kernel"},
    Role{"MultiHeadAttention", "output/bias", "use_bias"},
};

/// A capital starts a word where a small letter is beside it: "ReLU" is "re_lu", "Conv2D" "conv2d".
std::string snake_case(std::string_view type) {
  const auto is_small = [&](std::size_t i) {
    return i < type.size() && type[i] >= 'a' && type[i] <= 'z';
  };
  std::string name;
  for (std::size_t i = 0; i < type.size(); ++i) {
    const bool is_capital = type[i] >= 'A' && type[i] <= 'Z';
    if (i > 0 && is_capital && (is_small(i - 1) || is_small(i + 1))) name += '_';
    name += type[i];
  }
  return lowercase(name);
}

bool has_role(const SavedLayer& layer, const Role& role) {
  const Config setting = layer.config[role.unless_off];
  if (setting.key() == "score_mode") return setting.text("dot") == "concat";
  return !layer.config.has(role.unless_off) || setting.is_set();
}

std::vector<Variable> variables_of(const SavedLayer& layer, const std::string& group) {
  std::vector<Variable> all;
  std::map<std::string, int> counts;  // by part
  const std::string family = layer.family();
  if (family == "Normalization" && !layer.config["mean"].is_null()) return all;  // it was told them
  for (const Role& role : kRoles) {
    if (role.family != family || !has_role(layer, role)) continue;
    const std::size_t slash = role.name.find('/');
    const std::string part =
        slash == std::string::npos ? "" : fmt::format("{}_dense/", role.name.substr(0, slash));
    all.push_back({std::string(role.name), fmt::format("{}/{}", layer.path, role.name),
                   fmt::format("{}{}vars/{}", group, part, counts[part]++),
                   role.is_trainable && layer.config["trainable"].flag(true)});
  }
  return all;
}

/// The variables of the layers so far, by their class and name.
using Earlier = std::multimap<std::string, std::vector<Variable>>;

/// A layer that is in several models is marked from the second on, and maybe not in the first.
void share_variables(SavedLayer& layer, bool is_marked, Earlier& earlier) {
  const std::string key = layer.type + '/' + layer.name;
  if (layer.variables.empty()) return;
  if (!is_marked || !earlier.contains(key)) {
    earlier.emplace(key, layer.variables);
    return;
  }
  if (earlier.count(key) > 1) refuse("the shared layer {:?} needs a name of its own", layer.path);
  layer.variables = earlier.find(key)->second;
}

SavedLayer read_entry(const Config& entry) {
  const Config config = entry["config"];
  return {.type = entry["class_name"].text(),
          .name = entry["name"].otherwise(config["name"]).text(""),
          .is_custom = is_custom(entry),
          .config = config,
          .calls = entry["inbound_nodes"]};
}

/// In a .keras file, a layer's group is named after its class, and numbered from the second on.
void read_layers(SavedLayer& model, const std::string& group, Earlier& earlier) {
  const Config entries = model.config.is_list() ? model.config : model.config["layers"];
  if (!entries.is_list()) refuse("the model {:?} lists no layers", model.name);
  std::map<std::string, int> counts;
  std::set<std::string> names;
  for (const Config& entry : entries.items()) {
    SavedLayer& layer = model.layers.emplace_back(read_entry(entry));
    layer.path = model.path.empty() ? layer.name : model.path + '/' + layer.name;
    if (layer.path.size() + layer.type.size() > kLongestPath) refuse("a layer's name is too long");
    if (!names.insert(layer.name).second) refuse("two layers are called {:?}", layer.path);
    const int count = counts[layer.type]++;
    const std::string own_group = fmt::format(
        "{}layers/{}{}/", group,
        snake_case(layer.is_model() && !layer.is_sequential() ? "Functional" : layer.type),
        count > 0 ? fmt::format("_{}", count) : "");
    layer.variables = variables_of(layer, own_group);
    share_variables(layer, entry.has("shared_object_id"), earlier);
    if (layer.is_model() && !layer.is_custom) read_layers(layer, own_group, earlier);
  }
}

/// Only those are known that take nothing but tensors and numbers.
std::string operation_called(const std::string& function) {
  static const std::map<std::string, std::string> kOperations{
      {"__operators__.add", "Add"},  {"math.add", "Add"},         {"math.subtract", "Subtract"},
      {"math.multiply", "Multiply"}, {"math.truediv", "Divide"},  {"math.divide", "Divide"},
      {"math.pow", "Power"},         {"math.maximum", "Maximum"}, {"math.minimum", "Minimum"},
      {"math.exp", "Exp"},           {"math.sqrt", "Sqrt"},       {"math.abs", "Abs"}};
  return kOperations.contains(function) ? kOperations.at(function) : "";
}

std::size_t place_of_dimensions(const std::string& type) {
  return std::min({type.find("1D"), type.find("2D"), type.find("3D")});
}

}  // namespace

bool is_custom(const Config& entry) {
  if (!entry.has("module")) return false;
  const std::string module = entry["module"].text("");
  const std::string package = module.substr(0, module.find('.'));
  return package != "keras" && package != "tf_keras";
}

SavedLayer SavedLayer::read(const Config& entry) {
  SavedLayer model = read_entry(entry);
  Earlier earlier;
  if (model.is_model() && !model.is_custom) read_layers(model, "", earlier);
  return model;
}

// Of the layers that Covey takes, only these two do not say whether they are trainable.
bool SavedLayer::is_operation() const {
  if (is_model() || type == "InputLayer" || type.starts_with("SpatialDropout")) return false;
  return type == "TFOpLambda" || !config.has("trainable");
}

std::string SavedLayer::family() const {
  if (type == "TFOpLambda") return operation_called(config["function"].text());
  const std::size_t place = place_of_dimensions(type);
  return place == std::string::npos ? type : std::string(type).erase(place, 2);
}

int SavedLayer::spatial_axes() const {
  const std::size_t place = place_of_dimensions(type);
  return place == std::string::npos ? 0 : type[place] - '0';
}

std::vector<Variable> SavedLayer::all_variables() const {
  std::vector<Variable> all;
  std::set<std::string> names;
  for_each([&](const SavedLayer& layer) {
    std::ranges::copy_if(layer.variables, std::back_inserter(all),
                         [&](const Variable& each) { return names.insert(each.name).second; });
  });
  return all;
}

void SavedLayer::for_each(const std::function<void(const SavedLayer&)>& visit) const {
  visit(*this);
  for (const SavedLayer& layer : layers) layer.for_each(visit);
}

}  // namespace covey::keras
