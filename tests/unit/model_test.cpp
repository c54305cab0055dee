#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/toml.hpp"
#include "formats/model_file.hpp"
#include "graph/freezing.hpp"
#include "graph/parameter_layout.hpp"
#include "graph/sliding_window.hpp"

namespace covey::test {
namespace {

Graph with_head(const std::string& layers) {
  return read_graph({"net.toml", "layers = [\n" + layers +
                                     ",\n{type='flatten'}, {type='dense', units='classes'}]"},
                    {Shape{8, 6, 4}, 3});
}

std::string refusal(const std::string& layers) {
  try {
    ParameterLayout{with_head(layers)};
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::usage);
    return error.what();
  }
  return "accepted";
}

TEST(ModelFile, NamesTheLineAndTheCause) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"{type='conv', filters=4, kernel_size=3}",
       "line 2: unknown key 'kernel_size'; did you mean 'kernel'?"},
      {"{type='conv', filters=4}", "line 2: layer conv1 needs 'kernel'"},
      {"{type='conv', filters='4', kernel=3}", "line 2: filters must be a whole number"},
      {"{type='conv', filters=4, kernel=[1,2,3]}", "a number or [height, width]"},
      {"{type='conv', filters=4, kernel=7}", "7x7 window, larger than its 8x6 input"},
      {"{type='conv', filters=6, kernel=1, groups=3}", "must divide both its 4 input channels"},
      {"{type='max_pool', kernel=2, padding=2}", "more than half its kernel"},
      {"{type='dense', units=4}", "put flatten or global_avg_pool before it"},
      {"{type='dropout', rate=1}", "below 1"},
      {"{type='add'}", "two or more layers"},
      {"{type='max_pool', kernel=2}, {type='add', from=['input', 'max_pool1']}",
       "cannot add 4x3x4 to 8x6x4"},
      {"{type='max_pool', kernel=2}, {type='multiply', from=['input', 'max_pool1']}",
       "cannot multiply 8x6x4 by 4x3x4"},
      {"{type='batch_norm', activation='relu', slope=0.1}", "only the activation leaky_relu"},
      {"{type='batch_norm', from='inptu'}", "did you mean 'input'?"},
      {"{type='batch_norm'}, {type='batch_norm', from='input'}",
       "no later layer reads batch_norm1"},
      {"{type='batch_norm', name='input'}", "called 'input' already"},
      {"{type='batch_norm', name='a/b'}", "hold '/'"},
      {"{type='conv', filters=1048576, kernel=1, padding=1048576}", "over the limit"},
      {"{type='conv', filters=1048576, kernel=1}, {type='conv', filters=1048576, kernel=1}",
       "limit of 2,147,483,648 parameters"},
      {"{type='conv' filters=4}", "line 2: not valid TOML"},
      {std::string(40, '[') + std::string(40, ']'), "nested over 16 deep"},
  };
  for (const auto& [layers, words] : mistakes)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, refusal(layers));
}

TEST(ModelFile, SamePaddingPutsTheOddPixelLastAsKerasDoes) {
  const Property attributes = parse_toml("kernel = [3, 4]\nstride = [2, 1]\npadding = 'same'", "");
  const auto window = SlidingWindow::of_filters({"conv", attributes, {Shape{8, 6, 4}}}, 1);
  EXPECT_EQ(window.out, (Shape{4, 6, 1}));
  EXPECT_EQ(window.before, (Shape{0, 1}));
  EXPECT_EQ(window.after, (Shape{1, 2}));
}

TEST(ModelFile, ReadsWindowsFilesAndAnyLetterCase) {
  const Graph graph = read_graph(
      {"net.toml", "\xEF\xBB\xBF[[layers]]\r\ntype = 'Global_Avg_Pool'\r\nactivation = 'ReLU'\r\n"},
      {Shape{2, 2, 3}, 3});
  EXPECT_EQ(graph.layers()[1].name, "global_avg_pool1");
  EXPECT_EQ(graph.layers()[1].activation, "relu");
}

TEST(ModelFile, CommentsAndKeyOrderDoNotMakeAnotherModel) {
  const ModelFile file{"a", "layers = [{type='dense', units=3}]"};
  EXPECT_TRUE(same_definition(file, {"b", "# a note\n[[layers]]\nunits = 3\ntype = \"dense\"\n"}));
  EXPECT_FALSE(same_definition(file, {"b", "layers = [{type='dense', units=4}]"}));
  EXPECT_FALSE(same_definition(file, {"b", "layers = [{type='dense', units=3, bias=false}]"}));
}

TEST(Freezing, ANameCoversTheLayersUnderIt) {
  Graph graph = read_graph(find_model("resnet20"), {});
  freeze(graph, {"layer1", "conv1"}, {});
  const ParameterLayout layout(graph);
  EXPECT_EQ(layout.count() - layout.trained_count(), 3 * 16 * 9 + 6 * (16 * 16 * 9 + 2 * 16));
}

TEST(Initialization, HasTheVarianceOfItsRule) {
  const std::pair<std::string, double> rules[] = {
      {"", 1.0 / (3 * 36)}, {", init='he'", 2.0 / 36}, {", init='glorot'", 2.0 / (36 + 4500)}};
  for (const auto& [key, variance] : rules) {
    const Graph graph = with_head("{type='conv', filters=500, kernel=3" + key + "}");
    const ParameterLayout layout(graph);
    const auto w = layout.to_arrays(initial_parameters(layout, 0)).at("conv1.weight").values;
    const auto n = static_cast<double>(w.size());
    EXPECT_NEAR(std::accumulate(w.begin(), w.end(), 0.0) / n / std::sqrt(variance), 0, 0.03) << key;
    EXPECT_NEAR(std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / n / variance, 1, 0.03)
        << key;
  }
}

TEST(Graph, IsMadeAgainFromItsLayersAndTheTypesAttributesAndInputsOfItsNodes) {
  const Graph graph = read_graph(find_model("resnet20"), {});
  Graph again("again");
  for (const Layer& layer : graph.layers()) {
    again.begin_layer(layer);
    for (Index i = layer.nodes.begin; i < layer.nodes.end; ++i) {
      const Node& node = graph.nodes()[i];
      EXPECT_EQ(again.add(node.type, node.attributes, node.inputs), i);
      EXPECT_EQ(again.output(), node.shape);
    }
  }
  EXPECT_EQ(initial_parameters(ParameterLayout(again), 3),
            initial_parameters(ParameterLayout(graph), 3));
}

/// One convolution of an input that no model file gives yet.
Graph convolution_of(const std::string& shape, const std::string& attributes) {
  Graph graph("by hand");
  graph.begin_layer({"input"});
  graph.add("input", parse_toml("shape = " + shape, ""), {});
  graph.begin_layer({"c"});
  graph.add("conv", parse_toml("filters = 5\n" + attributes, ""), {0});
  return graph;
}

TEST(Graph, HasShapesAndParametersOfAnyRank) {
  const Graph series = convolution_of("[20, 3]", "kernel = 4\nstride = 2");
  EXPECT_EQ(series.output(), (Shape{9, 5}));
  EXPECT_EQ(series.nodes()[1].parameters[0].dims, (Shape{5, 3, 4}));
  const Graph volume = convolution_of("[6, 7, 8, 2]", "kernel = [1, 2, 3]\npadding = [0, 0, 1]");
  EXPECT_EQ(volume.output(), (Shape{6, 6, 8, 5}));
  EXPECT_EQ(volume.nodes()[1].parameters[0].dims, (Shape{5, 2, 1, 2, 3}));
}

}  // namespace
}  // namespace covey::test
