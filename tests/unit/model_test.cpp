#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "model/parameters.hpp"
#include "train/plan.hpp"

namespace covey::test {
namespace {

Model with_head(const std::string& layers) {
  return build_model({"net.toml", "layers = [\n" + layers +
                                      ",\n{type='flatten'}, {type='dense', units='classes'}]"},
                     {ImageShape{8, 6, 4}, 3});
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
  const Layer conv =
      with_head("{type='conv', filters=1, kernel=[3, 4], stride=[2, 1], padding='same'}").layers[1];
  EXPECT_EQ(conv.shape, (ImageShape{4, 6, 1}));
  EXPECT_EQ(conv.as<layer::Conv>()->window.padding, (Extent{0, 1}));
}

TEST(ModelFile, ReadsWindowsFilesAndAnyLetterCase) {
  const Model model = build_model(
      {"net.toml", "\xEF\xBB\xBF[[layers]]\r\ntype = 'Global_Avg_Pool'\r\nactivation = 'ReLU'\r\n"},
      {ImageShape{2, 2, 3}, 3});
  EXPECT_EQ(model.layers[1].name, "global_avg_pool1");
  EXPECT_EQ(model.layers[1].activation, Activation::relu);
}

TEST(ModelFile, CommentsAndKeyOrderDoNotMakeAnotherModel) {
  const ModelFile file{"a", "layers = [{type='dense', units=3}]"};
  EXPECT_TRUE(same_definition(file, {"b", "# a note\n[[layers]]\nunits = 3\ntype = \"dense\"\n"}));
  EXPECT_FALSE(same_definition(file, {"b", "layers = [{type='dense', units=4}]"}));
  EXPECT_FALSE(same_definition(file, {"b", "layers = [{type='dense', units=3, bias=false}]"}));
}

TEST(Freezing, ANameCoversTheLayersUnderIt) {
  Model model = build_model(find_model("resnet20"), {});
  freeze(model, {"layer1", "conv1"});
  const ParameterLayout layout(model);
  EXPECT_EQ(layout.count() - layout.trained_count(), 3 * 16 * 9 + 6 * (16 * 16 * 9 + 2 * 16));
}

TEST(Initialization, HasTheVarianceOfItsRule) {
  const std::pair<std::string, double> rules[] = {
      {"", 1.0 / (3 * 36)}, {", init='he'", 2.0 / 36}, {", init='glorot'", 2.0 / (36 + 4500)}};
  for (const auto& [key, variance] : rules) {
    const Model model = with_head("{type='conv', filters=500, kernel=3" + key + "}");
    const ParameterLayout layout(model);
    const auto w = layout.to_arrays(initial_parameters(model, layout, 0)).at("conv1.weight").values;
    const auto n = static_cast<double>(w.size());
    EXPECT_NEAR(std::accumulate(w.begin(), w.end(), 0.0) / n / std::sqrt(variance), 0, 0.03) << key;
    EXPECT_NEAR(std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / n / variance, 1, 0.03)
        << key;
  }
}

TEST(Plan, GoingOnlyForwardReusesItsMemory) {
  const Model model = build_model(find_model("resnet20"), {});
  constexpr std::size_t kLargestTensor = sizeof(float) * 8 * 32 * 32 * 16;
  EXPECT_LT(scratch_bytes(model, ParameterLayout(model), {.samples = 8}), 5 * kLargestTensor);
}

TEST(Plan, BucketsCoverTheGradientsAndStartDuringBackward) {
  const Model model = build_model(find_model("resnet18"), {});
  const ParameterLayout layout(model);
  const Block nowhere;
  const Tensor any{&nowhere, 0, 1};
  const Program program = plan_pass({model, layout, any, any, any}, {any, 1, any, any, any},
                                    {.samples = 2, .training = true, .backward = true});
  Index end = layout.trained().end;
  Index left_at_last_operation = end;
  for (const Instruction& instruction : program.instructions()) {
    if (const auto* ready = std::get_if<GradientsReady>(&instruction.action)) {
      EXPECT_EQ(ready->bucket.end, std::exchange(end, ready->bucket.begin));
    } else {
      left_at_last_operation = end;
    }
  }
  EXPECT_EQ(end, 0);
  EXPECT_LT(left_at_last_operation, layout.trained().end / 20);
}

}  // namespace
}  // namespace covey::test
