#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/toml.hpp"
#include "formats/imported_model.hpp"
#include "graph/freezing.hpp"
#include "graph/parameter_layout.hpp"
#include "graph/sliding_window.hpp"
#include "model/model_file.hpp"

namespace covey::test {
namespace {

Graph with_head(const std::string& layers, const std::string& blocks = "") {
  return read_graph(
      ModelFile::of_toml("net.toml",
                         "layers = [\n" + layers +
                             ",\n{type='flatten'}, {type='dense', units='classes'}]\n[blocks]\n" +
                             blocks),
      ModelEnds::of(Shape{8, 6, 4}, 3));
}

std::string refusal(const std::string& layers, const std::string& blocks = "") {
  try {
    ParameterLayout{with_head(layers, blocks)};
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
      {"{type='conv_transpose', filters=4, kernel=2, output_padding=1}", "below its stride"},
      {"{type='conv_transpose', filters=4, kernel=2, padding=4}", "no output is left"},
      {"{type='group_norm', groups=3}", "must divide its 4 channels"},
      {"{type='upsample', scale=2, mode='cubic'}", "unknown mode 'cubic'"},
      {"{type='reshape', shape=[5, -1]}", "cannot make [5, -1] of its 8x6x4 values"},
      {"{type='reshape', shape=[-1, -1]}", "one that may be -1"},
      {"{type='pad', padding=[[1, 2, 3], 0]}", "[before, after] on each axis"},
      {"{type='crop', cropping=3}", "leaves nothing of its 8x6 input"},
      {"{type='crop', size=7}", "cannot cut 7x7 out of 8x6"},
      {"{type='crop', size=2, like='input'}", "needs one of"},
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
      ModelFile::of_toml(
          "net.toml",
          "\xEF\xBB\xBF[[layers]]\r\ntype = 'Global_Avg_Pool'\r\nactivation = 'ReLU'\r\n"),
      ModelEnds::of(Shape{2, 2, 3}, 3));
  EXPECT_EQ(graph.layers()[1].name, "global_avg_pool1");
  EXPECT_EQ(graph.layers()[1].activation, "relu");
}

TEST(ModelFile, CommentsAndKeyOrderDoNotMakeAnotherModel) {
  const ModelFile file = ModelFile::of_toml("a", "layers = [{type='dense', units=3}]");
  EXPECT_TRUE(same_definition(
      file, ModelFile::of_toml("b", "# a note\n[[layers]]\nunits = 3\ntype = \"dense\"\n")));
  EXPECT_FALSE(
      same_definition(file, ModelFile::of_toml("b", "layers = [{type='dense', units=4}]")));
  EXPECT_FALSE(same_definition(
      file, ModelFile::of_toml("b", "layers = [{type='dense', units=3, bias=false}]")));
}

std::vector<std::string> names_in(const Graph& graph) {
  std::vector<std::string> names;
  for (const Layer& layer : graph.layers()) names.push_back(layer.name);
  return names;
}

/// The names of the layers that a layer reads.
std::vector<std::string> read_by(const Graph& graph, const std::string& name) {
  const Layer& layer = *std::ranges::find(graph.layers(), name, &Layer::name);
  std::vector<std::string> names;
  for (const int input : graph.main_node(layer).inputs) {
    if (graph.nodes()[input].parameter) continue;
    names.push_back(graph.layer_of(graph.nodes()[input]).name);
  }
  return names;
}

using testing::ElementsAre;

TEST(Blocks, NameTheirLayersAndStandForTheLastOne) {
  const Graph graph = with_head(
      "{type='res', name='a', width=4, repeat=2}, {type='res', width=4}, {type='conv', filters=4, "
      "kernel=1},"
      "{type='add', from=['a', 'a.0', 'res2.conv1', 'conv1']}",
      "res = [{type='conv', filters='$width', kernel=1}, {type='add', from=['conv1', 'input']}]");
  EXPECT_THAT(names_in(graph),
              ElementsAre("input", "a.0.conv1", "a.0.add1", "a.1.conv1", "a.1.add1", "res2.conv1",
                          "res2.add1", "conv1", "add1", "flatten1", "dense1"));
  EXPECT_THAT(read_by(graph, "a.0.add1"), ElementsAre("a.0.conv1", "input"));
  EXPECT_THAT(read_by(graph, "a.1.add1"), ElementsAre("a.1.conv1", "a.0.add1"));
  EXPECT_THAT(read_by(graph, "add1"), ElementsAre("a.1.add1", "a.0.add1"));
}

TEST(Blocks, LookUpAnArgumentWhereItWasWritten) {
  const Graph graph =
      with_head("{type='batch_norm'}, {type='outer', name='o', skips=['input', 'batch_norm1']}",
                "outer = [{type='batch_norm'}, {type='inner', name='i', parts='$skips'}, "
                "{type='concat', from=['i', 'batch_norm1']}]\n"
                "inner = [{type='concat', from='$parts'}]");
  EXPECT_THAT(read_by(graph, "o.i.concat1"), ElementsAre("input", "batch_norm1"));
  EXPECT_THAT(read_by(graph, "o.concat1"), ElementsAre("o.i.concat1", "o.batch_norm1"));
}

TEST(Blocks, NameTheLineAndTheCause) {
  const std::string blocks =
      "unit = [{type='conv', filters='$width', kernel=1}]\n"
      "loop = [{type='again'}]\nagain = [{type='loop'}]\n"
      "many = [{type='unit', width=1, repeat=4096}]\n"
      "lost = [{type='batch_norm', from='inptu'}]";
  const std::pair<std::string, std::string> mistakes[] = {
      {"{type='unit'}", "line 2: block unit needs 'width'"},
      {"{type='unit', widht=4}", "line 2: unknown key 'widht'; did you mean 'width'?"},
      {"{type='unit', width=0}", "line 2: filters must be a whole number from 1"},
      {"{type='unit', width=1, repeat=0}", "line 2: repeat must be a whole number from 1"},
      {"{type='unti'}", "did you mean 'unit'?"},
      {"{type='unit', width=1, from=['input', 'input']}", "unit needs one layer"},
      {"{type='unit', width=1, name='a'}, {type='flatten', name='a.conv1'}", "'a.conv1' already"},
      {"{type='loop'}", "line 7: block loop contains itself"},
      {"{type='many', repeat=4096}", "more layers than the limit of 4096"},
      {"{type='lost'}", "line 9: no earlier layer is called 'inptu'; did you mean 'input'?"},
  };
  for (const auto& [layers, words] : mistakes)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, refusal(layers, blocks));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a type of layer",
                      refusal("{type='conv'}", "conv = [{}]"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a list of layers", refusal("{type='b'}", "b = []"));
}

TEST(Blocks, CannotNestOrGrowWithoutEnd) {
  std::string blocks = "b0 = [{type='pad', padding='$x'}]\n";
  for (int i = 1; i < 20; ++i) {
    blocks += fmt::format("b{} = [{{type='b{}', x=['$x', '$x', '$x', '$x']}}]\n", i, i - 1);
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "nested over 16", refusal("{type='b19', x=1}", blocks));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "over 4 MiB", refusal("{type='b15', x=1}", blocks));
}

TEST(ModelFile, KeepsASeriesASeriesAmongImages) {
  const Graph graph =
      with_head("{type='reshape', shape=[-1, 6]}, {type='conv', filters=2, kernel=3}");
  EXPECT_EQ(graph.main_node(graph.layers()[2]).shape, (Shape{30, 2}));
}

TEST(ModelFile, TransposedSamePaddingMultipliesTheSizeByTheStride) {
  const Graph graph = with_head(
      "{type='conv_transpose', filters='outputs', kernel=[5, 1], stride=[2, 3], padding='same'}");
  EXPECT_EQ(graph.main_node(graph.layers()[1]).shape, (Shape{16, 18, 3}));
  EXPECT_EQ(graph.nodes()[1].parameter->dims, (Shape{4, 3, 5, 1}));
}

TEST(BuiltinModels, TheUNetKeepsAnySize) {
  for (const Shape& sides : {Shape{1}, Shape{100}, Shape{28, 28}, Shape{35, 51, 35}}) {
    EXPECT_EQ(read_graph(find_model("unet"), ModelEnds::of(sides.with(1), 3)).output(),
              sides.with(3));
  }
}

TEST(BuiltinModels, CosmoFlowTakesSmallVolumes) {
  EXPECT_EQ(read_graph(find_model("cosmoflow"), ModelEnds::of(Shape{16, 16, 16, 1})).output(),
            Shape{4});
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

TEST(Graph, IsMadeAgainFromItsStoredForm) {
  const Graph graph = read_graph(find_model("resnet20"), {});
  const Graph again =
      graph_of(Blueprint::from_json(blueprint_of(find_model("resnet20")).json(), ""), "again", {});
  ASSERT_EQ(again.nodes().size(), graph.nodes().size());
  for (std::size_t i = 0; const Node& node : again.nodes()) {
    EXPECT_EQ(node.inputs, graph.nodes()[i].inputs);
    EXPECT_EQ(node.shape, graph.nodes()[i++].shape);
  }
  EXPECT_EQ(initial_parameters(ParameterLayout(again), 3),
            initial_parameters(ParameterLayout(graph), 3));
}

Graph convolution_of(const std::string& shape, const std::string& attributes) {
  Graph graph("by hand");
  graph.begin_layer({"input"});
  graph.add("input", parse_toml("shape = " + shape, ""), {});
  graph.begin_layer({"c"});
  graph.add_output(
      {"output", graph.add("conv", parse_toml("filters = 5\n" + attributes, ""), {0})});
  return graph;
}

TEST(Graph, HasShapesAndParametersOfAnyRank) {
  const Graph series = convolution_of("[20, 3]", "kernel = 4\nstride = 2");
  EXPECT_EQ(series.output(), (Shape{9, 5}));
  EXPECT_EQ(series.nodes()[1].parameter->dims, (Shape{5, 3, 4}));
  const Graph volume = convolution_of("[6, 7, 8, 2]", "kernel = [1, 2, 3]\npadding = [0, 0, 1]");
  EXPECT_EQ(volume.output(), (Shape{6, 6, 8, 5}));
  EXPECT_EQ(volume.nodes()[1].parameter->dims, (Shape{5, 2, 1, 2, 3}));
}

}  // namespace
}  // namespace covey::test
