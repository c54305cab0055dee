#include "formats/keras/legacy_file.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/keras/variable_file.hpp"

namespace covey::keras {
namespace {

/// None if it is missing. Keras stores an empty list as numbers.
std::vector<std::string> texts_in(const HighFive::Group& group, const std::string& name) {
  if (!group.hasAttribute(name)) return {};
  const HighFive::Attribute attribute = group.getAttribute(name);
  const HighFive::DataSpace space = attribute.getSpace();
  if (space.getElementCount() == 0) return {};
  if (space.getElementCount() > attribute.getStorageSize()) refuse("its {} is damaged", name);
  std::vector<std::string> texts = space.getNumberDimensions() == 0
                                       ? std::vector{attribute.read<std::string>()}
                                       : attribute.read<std::vector<std::string>>();
  for (std::string& text : texts) text = unpadded(text);
  return texts;
}

Config config_in(const HighFive::Group& group, const std::string& name) {
  const std::vector<std::string> texts = texts_in(group, name);
  return texts.empty() ? Config() : Config::parse(texts.front());
}

/// A long list is spread over attributes with numbers.
std::vector<std::string> weight_names_in(const HighFive::Group& group) {
  std::vector<std::string> names = texts_in(group, "weight_names");
  for (int i = 0; group.hasAttribute(fmt::format("weight_names{}", i)); ++i) {
    std::ranges::move(texts_in(group, fmt::format("weight_names{}", i)), std::back_inserter(names));
  }
  return names;
}

NamedArrays read_weights(const HighFive::File& opened, const SavedLayer& model) {
  VariableFile file(opened);
  NamedArrays weights;
  for (const SavedLayer& layer : model.layers) {
    // A nested model lists the variables of all its layers together, the trainable ones first.
    std::vector<Variable> variables = layer.all_variables();
    std::ranges::stable_partition(variables, &Variable::is_trainable);
    if (variables.empty()) continue;
    const std::string path = "model_weights/" + layer.name;
    const std::optional<HighFive::Group> group = file.group(path);
    const std::vector<std::string> names =
        group ? weight_names_in(*group) : std::vector<std::string>();
    if (names.size() != variables.size()) {
      refuse("it holds {} for the layer {:?}, which has {}", counted(std::ssize(names), "array"),
             layer.name, variables.size());
    }
    for (std::size_t i = 0; i < names.size(); ++i)
      weights[variables[i].name] = file.read(path + '/' + names[i]);
  }
  return weights;
}

}  // namespace

bool is_legacy_file(const std::string& path) {
  try {
    return reading_hdf5(path, [&] {
      const HighFive::File file = open_hdf5(path);
      return file.hasAttribute("keras_version") || (file.exist("vars") && file.exist("layers"));
    });
  } catch (const Error&) {
    return false;
  }
}

SavedModel open_legacy_file(const std::string& path) {
  const HighFive::File file = open_hdf5(path);
  const HighFive::Group root = file.getGroup("/");
  const Config model = config_in(root, "model_config");
  const std::vector<std::string> version = texts_in(root, "keras_version");
  if (model.is_null() || version.empty())
    refuse(
        "it holds Keras's weights without their model; write it with model.save(\"model.keras\")");
  return {version.front(), model, config_in(root, "training_config"),
          std::bind_front(read_weights, file)};
}

}  // namespace covey::keras
