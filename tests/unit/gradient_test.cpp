// Whole plans: the reference's gradients against finite differences, and the CPU's against those.
// Likewise for Hessian-vector products.
#include <gtest/gtest.h>

#include <fmt/format.h>

#include "compile/compile.hpp"
#include "hessian/product.hpp"
#include "kernels/cpu/cpu.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/transfer.hpp"
#include "model/model_file.hpp"
#include "tests/unit/trial.hpp"

namespace covey::test {
namespace {

constexpr Index kSamples = 3;

struct Mode {
  bool training = false;
  double label_smoothing = 0;
  bool fuse = true;
  std::optional<Parts> parts;
};
const Mode kTraining{.training = true, .label_smoothing = 0.1};

Dataset samples_for(const Graph& graph) {
  const Field labels = Field::blank(kSamples, {}, Type::i32);
  std::ranges::copy(std::array{2, 0, 1}, labels.values<std::int32_t>().begin());
  Dataset data = random_dataset(graph.input(), kSamples);
  data.targets = labels;
  return data;
}

/// One pass, forward and backward, over a fixed batch.
class Pass {
 public:
  Pass(std::unique_ptr<Backend> backend, const Graph& graph, const Mode& mode)
      : device_{.backend = std::move(backend)}, layout_(graph), trial_(*device_.backend, 1) {
    const std::vector<float> initial = initial_parameters(layout_, 0);
    values_.assign(initial.begin(), initial.end());
    // Batch norms start at one and zero, where many a mistake would not show.
    for (double& value : values_) value += static_cast<double>(trial_.between(-32, 32)) / 256;
    parameters_ = trial_.parameters(layout_.size());
    gradients_ = trial_.numbers(std::vector<double>(layout_.trained().size()), parameters_.type);
    scores_ = trial_.noise(op::LossSums::kCount * kSamples, Type::f64);

    const auto pixels = samples_for(graph).inputs;
    const auto bytes = pixels.memory.bytes();
    const Batch batch{
        .samples = kSamples,
        .parts = mode.parts,
        .training = mode.training,
        .draws = trial_.records<Draw>({{0, 10}, {1, 11}, {2, 12}}),
        .inputs = {{trial_.records(std::vector(bytes.begin(), bytes.end())), graph.input(), 255}},
        .targets = trial_.numbers({2, 0, 1}, Type::i32),
        .state = trial_.records<op::StepState>({{}}),
        .scores = scores_};
    const Network network{graph, layout_, parameters_.slice(layout_.trained()),
                          parameters_.slice(layout_.fixed()), gradients_};
    CompileOptions options = CompileOptions::of(*device_.backend);
    options.fuse = mode.fuse;
    const TaskLoss loss(objective_->task(), graph.input(), mode.label_smoothing);
    executable_ = Executable(
        device_, {{std::make_shared<Program>(compile_gradient(network, batch, loss, options))}});
  }

  std::vector<double> gradients() {
    loss();
    return download<double>(*device_.backend, gradients_);
  }

  std::vector<double> central_differences() {
    constexpr double kStep = 1e-6;
    std::vector<double> slopes(gradients_.size);
    for (const PlacedParameter& parameter : layout_.parameters()) {
      for (Index i = parameter.range.begin; i < std::min(parameter.range.end, gradients_.size);
           ++i) {
        const double value = std::exchange(values_[i], values_[i] + kStep);
        const double above = loss();
        values_[i] = value - kStep;
        slopes[i] = (above - loss()) / (2 * kStep);
        values_[i] = value;
      }
    }
    return slopes;
  }

  /// The Hessian of the mean loss in `layers`, times a direction: as Covey computes it on
  /// `backend`, and by central differences of the gradient. Steps this short cross no kink.
  std::pair<std::vector<double>, std::vector<double>> hessian_products(
      std::unique_ptr<Backend> backend, const Graph& graph,
      const std::vector<std::string>& layers) {
    constexpr double kStep = 1e-6;
    const Device device{.backend = std::move(backend)};
    Trial there(*device.backend, 0);
    const Tensor all = there.numbers(values_, device.backend->traits().parameters);
    const SampleSet data = SampleSet::of(samples_for(graph));
    HessianProduct hessian(
        device, {graph, layout_, all.slice(layout_.trained()), all.slice(layout_.fixed())},
        {{{"output", objective_}}}, data, {layers, 2});

    const std::vector<Index> places = places_of(hessian);
    std::vector<double> direction(places.size());
    for (double& value : direction) value = static_cast<double>(trial_.between(-64, 64)) / 64;
    std::vector<double> differences(places.size());
    const std::vector<double> origin = values_;
    for (const double step : {kStep, -kStep}) {
      for (std::size_t i = 0; i < places.size(); ++i) values_[places[i]] += step * direction[i];
      const std::vector<double> slopes = gradients();
      for (std::size_t i = 0; i < places.size(); ++i) {
        differences[i] += slopes[places[i]] / (2 * step * kSamples);
      }
      values_ = origin;
    }
    return {hessian.multiply(direction), differences};
  }

 private:
  /// Where each element of the Hessian's vectors lies among the values.
  std::vector<Index> places_of(const HessianProduct& hessian) const {
    std::vector<Index> places(hessian.size());
    for (const HessianProduct::Segment& segment : hessian.segments()) {
      for_each_element(
          *std::ranges::find(layout_.parameters(), segment.name, &PlacedParameter::name),
          [&](Index at, Index i) { places[segment.range.begin + i] = at; });
    }
    return places;
  }

  double loss() {
    upload<double>(*device_.backend, values_, parameters_);
    executable_.run(0);
    return Tally::of(download<double>(*device_.backend, scores_), kSamples).terms;
  }

  Device device_;
  std::shared_ptr<const Objective> objective_ = make_objective({.classes = numbered_classes(3)});
  ParameterLayout layout_;
  Trial trial_;
  std::vector<double> values_;
  Tensor parameters_, gradients_, scores_;
  Executable executable_;
};

/// Layers that go between a convolution called "stem" and a dense head.
struct Body {
  const char* name;
  const char* layers;
  Shape input{4, 5, 2};
};

const Shape kSeries{7, 2}, kVolume{3, 2, 3, 2};

void PrintTo(const Body& body, std::ostream* out) { *out << body.name; }

const Body kBodies[] = {
    {"conv",
     R"({type="conv", filters=3, kernel=[2,3], stride=[2,1], padding="same", activation="relu"})"},
    {"grouped_dilated_conv",
     R"({type="conv", filters=6, kernel=2, dilation=2, groups=2, padding=1, bias=false})"},
    {"dense",
     R"({type="flatten"}, {type="dense", units=4, activation="relu"}, {type="dense", units=5, bias=false, activation="tanh"})"},
    {"batch_norm", R"({type="batch_norm", activation="relu"})"},
    {"frozen_layers",
     R"({type="batch_norm", trainable=false}, {type="conv", filters=2, kernel=1, trainable=false})"},
    {"max_pool", R"({type="max_pool", kernel=3, stride=2, padding=1})"},
    {"max_pool_after_relu",
     R"({type="activation", activation="relu"}, {type="max_pool", kernel=2})"},
    {"avg_pool", R"({type="avg_pool", kernel=[3,2], stride=1, padding=1, activation="relu"})"},
    {"global_avg_pool", R"({type="global_avg_pool"})"},
    {"reordering_flatten", R"({type="flatten", activation="silu"}, {type="batch_norm"})"},
    {"dropout",
     R"({type="dropout", rate=0.4}, {type="flatten"}, {type="dropout", rate=0.2, activation="relu"})"},
    {"activations",
     R"({type="activation", activation="gelu"}, {type="activation", activation="silu"},
                       {type="activation", activation="tanh"}, {type="activation", activation="sigmoid"})"},
    {"residual_block",
     R"({type="batch_norm", name="in", activation="relu"}, {type="conv", filters=4, kernel=3, padding=1},
                          {type="batch_norm", name="out"}, {type="add", from=["out", "in"], activation="relu"})"},
    {"add_of_two_norms",
     R"({type="batch_norm", name="a"}, {type="batch_norm", name="b", from="stem"},
                            {type="add", from=["a", "b"]}, {type="activation", activation="relu"})"},
    {"add_with_repeats", R"({type="batch_norm", name="a"}, {type="add", name="b", from=["a", "a"]},
                            {type="add", from=["a", "stem", "b"], activation="relu"})"},
    {"concat",
     R"({type="conv", name="a", filters=3, kernel=1, activation="relu"}, {type="concat", from=["a", "input", "stem", "a"]})"},
    {"two_relus_of_one_value",
     R"({type="activation", name="a", activation="relu"}, {type="activation", name="b", from="stem", activation="relu"},
        {type="max_pool", name="c", kernel=1, activation="relu"}, {type="concat", from=["a", "b", "c"], activation="none"})"},
    {"vectors_and_pixels",
     R"({type="global_avg_pool", name="a"}, {type="dense", name="b", units=4}, {type="conv", name="c", filters=4, kernel=1},
        {type="add", name="d", from=["a", "b", "c"], activation="tanh"}, {type="concat", from=["a", "d"]})"},
    {"leaky_relu", R"({type="batch_norm", activation="leaky_relu", slope=0.2})"},
    {"multiply",
     R"({type="global_avg_pool"}, {type="dense", name="gate", units=4, activation="sigmoid"},
        {type="multiply", name="a", from=["gate", "stem"]}, {type="multiply", from=["a", "a", "gate", "stem"]})"},
    {"extrema",
     R"({type="conv", name="a", filters=4, kernel=1}, {type="conv", name="b", filters=4, kernel=1, from="stem"},
        {type="maximum", name="c", from=["a", "stem"]}, {type="minimum", from=["b", "c"]})"},
    {"activation_on_one_branch",
     R"({type="activation", name="a", activation="relu"}, {type="add", from=["a", "stem"]})"},
    {"more_activations",
     R"({type="scale", factor=9, activation="relu6"}, {type="batch_norm", activation="elu"}, {type="scale", factor=-3, activation="hardswish"},
        {type="batch_norm", activation="selu"}, {type="activation", activation="mish"}, {type="activation", activation="softplus"},
        {type="activation", activation="hardsigmoid"})"},
    {"conv_transpose",
     R"({type="conv_transpose", filters=2, kernel=[3,2], stride=[2,1], padding=1, output_padding=[1,0], groups=2, activation="relu"},
        {type="conv_transpose", filters=3, kernel=2, dilation=[1,2], padding="same", bias=false})"},
    {"upsample",
     R"({type="upsample", scale=[1,3], mode="linear", activation="tanh"}, {type="upsample", scale=[2,1]})"},
    {"pad_and_crop",
     R"({type="pad", padding=[[0,2],1], activation="tanh"}, {type="crop", cropping=[1,[2,0]]})"},
    {"dense_block",
     R"({type="conv", name="a", filters=8, kernel=1, bias=false}, {type="batch_norm", activation="relu"}, {type="conv", name="b", filters=9, kernel=1},
        {type="concat", from=["a", "b"]}, {type="batch_norm", activation="relu"}, {type="conv", name="c", filters=8, kernel=2, padding="same"},
        {type="concat", from=["a", "b", "c"]}, {type="batch_norm", activation="tanh"}, {type="slice", first=4, channels=14}, {type="avg_pool", kernel=2})"},
    {"squeeze_and_excite",
     R"({type="conv", filters=8, kernel=1}, {type="batch_norm", name="a", activation="silu"}, {type="global_avg_pool"},
        {type="dense", name="gate", units=8, activation="sigmoid"}, {type="multiply", from=["a", "gate"]},
        {type="conv", filters=8, kernel=3, padding=1, groups=8, name="b"}, {type="add", from=["b", "gate"]})"},
    {"two_residual_blocks",
     R"({type="conv", filters=4, kernel=1}, {type="batch_norm", name="a"}, {type="add", name="b", from=["a", "stem"], activation="relu"},
        {type="conv", filters=4, kernel=3, stride=2, padding=1}, {type="batch_norm", name="c"},
        {type="conv", filters=4, kernel=1, stride=2, from="b"}, {type="batch_norm", name="d"}, {type="add", from=["c", "d"], activation="relu"})"},
    {"skip_connection",
     R"({type="conv", filters=8, kernel=1}, {type="instance_norm", name="a", activation="leaky_relu"}, {type="max_pool", kernel=[2,1]},
        {type="conv_transpose", name="b", filters=8, kernel=[2,1], stride=[2,1]}, {type="concat", from=["a", "b"]}, {type="conv", filters=2, kernel=1})"},
    {"layer_norm", R"({type="layer_norm", activation="relu"})"},
    {"instance_norm",
     R"({type="instance_norm", activation="tanh"}, {type="instance_norm", affine=false})"},
    {"group_norm",
     R"({type="group_norm", name="a", groups=2, epsilon=0.1}, {type="add", from=["a", "stem"]})"},
    {"norm_of_a_vector",
     R"({type="flatten"}, {type="layer_norm"}, {type="group_norm", groups=4, trainable=false})"},
    {"global_max_pool", R"({type="global_max_pool"})"},
    {"reshape", R"({type="reshape", shape=[-1, 5]}, {type="conv", filters=2, kernel=3})"},
    {"drop_path",
     R"({type="batch_norm"}, {type="drop_path", name="a", rate=0.5}, {type="add", from=["a", "stem"]})"},
    {"affine_with_frozen_and_constant_parts",
     R"({type="affine", activation="tanh"}, {type="affine", parameters={weight={values=[2,-1]}}},
        {type="batch_norm", parameters={bias={frozen=true}}}, {type="conv", filters=2, kernel=2, parameters={weight={axes=[3,2,0,1]}}})"},
    {"tied_weights",
     R"({type="conv", name="a", filters=4, kernel=2, activation="tanh"},
        {type="conv", filters=4, kernel=2, parameters={weight={name="a.weight", tied=true}, bias={name="stem.bias", tied=true}}})"},
    {"rearrange",
     R"({type="rearrange", split=[2,2,5,2,2], axes=[4,1,3,0,2], shape=[-1,4,2]}, {type="conv", filters=2, kernel=3})"},
    {"slice",
     R"({type="slice", name="a", first=1, channels=2, activation="relu"}, {type="slice", first=-1, channels=4}, {type="concat", from=["a", "slice2", "stem"]})"},
    {"softmax", R"({type="scale", factor=5}, {type="softmax"})"},
    {"resize",
     R"({type="resize", size=[3,7], mode="linear", coordinates="align_corners", activation="tanh"}, {type="resize", scale=1.5})"},
    {"uneven_windows",
     R"({type="pad", padding=[[0,2],1], mode="reflect"}, {type="conv", filters=2, kernel=2, padding=[[1,0],0]},
        {type="avg_pool", kernel=3, stride=1, padding=1, count_padding=false}, {type="max_pool", kernel=3, stride=2, round_up=true})"},
    {"arithmetic",
     R"({type="drop_channels", rate=0.3, activation="erf"}, {type="global_sum_pool"}, {type="scale", factor=0.1, activation="sigmoid"},
        {type="activation", activation="sqrt"}, {type="activation", activation="reciprocal"}, {type="scale", factor=0.1})"},
    {"broadcast_arithmetic",
     R"({type="parameter", name="p", shape=[5, 1], deviation=1}, {type="parameter", name="q", shape=[], fill=1.5},
        {type="subtract", name="a", from=["stem", "p"], activation="exp"}, {type="power", name="b", from=["a", "q"]},
        {type="mean", name="c", axes=[0, 2], keep_axes=true}, {type="divide", name="d", from=["b", "c"], activation="log"},
        {type="less", name="e", from=["p", "stem"]}, {type="where", from=["e", "d", "p"], activation="sin"})"},
    {"attention",
     R"({type="rearrange", name="a", split=[20, 2, 2], axes=[1, 0, 2], shape=[2, 20, 2]}, {type="transpose", name="b", axes=[0, 2, 1]},
        {type="matmul", from=["a", "b"]}, {type="softmax", name="c", axis=1}, {type="matmul", name="d", from=["c", "a"]},
        {type="parameter", name="p", shape=[2, 3]}, {type="matmul", from=["d", "p"]}, {type="log_softmax"}, {type="max", axes=[0]})"},
    {"computed_weights",
     R"({type="parameter", name="p", shape=[3, 2, 2, 4]}, {type="mean", name="m", axes=[1, 2, 3], keep_axes=true},
        {type="subtract", name="w", from=["p", "m"], activation="tanh"}, {type="conv", filters=3, kernel=2, from=["stem", "w"], activation="tanh"})"},
    {"lookups",
     R"({type="scale", name="i", from="input", factor=3, activation="floor"}, {type="parameter", name="p", shape=[4, 2]},
        {type="gather", name="a", from=["p", "i"]}, {type="constant", name="k", values=[3, 0, -1]},
        {type="gather", name="b", from=["stem", "k"], axis=2}, {type="sum", name="c", from="a", axes=[2]},
        {type="concat", from=["b", "c"]}, {type="slice", axis=1, first=5, count=4, step=-2, activation="tanh"})"},
    {"windows_on_a_series",
     R"({type="conv_transpose", filters=4, kernel=3, stride=2}, {type="instance_norm"}, {type="max_pool", kernel=2},
        {type="avg_pool", kernel=2, stride=1}, {type="upsample", scale=2, mode="linear"}, {type="crop", like="input"})",
     kSeries},
    {"convolutions_of_a_volume",
     R"({type="conv", filters=2, kernel=[2,1,2], dilation=[2,1,1], groups=2, padding=[1,0,0], activation="relu"},
        {type="conv_transpose", filters=2, kernel=2, stride=[2,1,1], padding="same"})",
     kVolume},
    {"pools_of_a_volume",
     R"({type="max_pool", kernel=2, stride=1, padding="same"}, {type="avg_pool", kernel=[3,1,2], stride=2, padding=[1,0,1]})",
     kVolume},
    {"resampling_of_a_volume",
     R"({type="upsample", scale=[2,1,2], mode="linear"}, {type="group_norm", groups=2}, {type="pad", padding=[[1,0],0,0]},
        {type="crop", size=[5,1,3]})",
     kVolume},
};

class Gradient : public testing::TestWithParam<Body> {
 protected:
  Graph graph = read_graph(
      ModelFile::of_toml(
          "test",
          fmt::format(
              R"(layers = [{{type="conv", name="stem", filters=4, kernel=2, padding="same"}}, {},
                              {{type="flatten"}}, {{type="dense", units="classes"}}])",
              GetParam().layers)),
      ModelEnds::of(GetParam().input, 3));
};

TEST_P(Gradient, MatchesFiniteDifferences) {
  for (const bool training : {true, false}) {
    Pass pass(make_reference_backend(), graph, {.training = training, .label_smoothing = 0.1});
    EXPECT_LT(relative_error(pass.gradients(), pass.central_differences()), 1e-7)
        << "training: " << training;
  }
}

TEST_P(Gradient, DoesNotDependOnFusion) {
  Pass fused(make_reference_backend(), graph, kTraining);
  Pass plain(make_reference_backend(), graph,
             {.training = true, .label_smoothing = 0.1, .fuse = false});
  EXPECT_LT(relative_error(fused.gradients(), plain.gradients()), 1e-13);
}

TEST_P(Gradient, DoesNotDependOnParts) {
  const std::vector<double> whole = Pass(make_reference_backend(), graph, kTraining).gradients();
  for (const Index count : {2, 3, 5}) {
    Mode mode = kTraining;
    mode.parts = Parts(count);
    EXPECT_LT(relative_error(Pass(make_reference_backend(), graph, mode).gradients(), whole),
              1e-13);
    EXPECT_LT(relative_error(Pass(make_cpu_backend(2), graph, mode).gradients(), whole), 2e-5);
  }
}

TEST_P(Gradient, IsTheSameOnTheCpu) {
  Pass cpu(make_cpu_backend(1), graph, kTraining);
  Pass reference(make_reference_backend(), graph, kTraining);
  EXPECT_LT(relative_error(cpu.gradients(), reference.gradients()), 2e-5);
}

TEST_P(Gradient, HasTheHessianAsItsDerivative) {
  // Each layer alone and with the head leaves other tangents zero.
  std::vector<std::vector<std::string>> choices{{}};
  for (const Layer& layer : graph.layers()) {
    if (!graph.has_parameters(layer) || !layer.trainable) continue;
    choices.push_back({layer.name});
    choices.push_back({layer.name, graph.layers().back().name});
  }
  Pass pass(make_reference_backend(), graph, {});
  for (const std::vector<std::string>& layers : choices) {
    SCOPED_TRACE(testing::PrintToString(layers));
    const auto [exact, expected] = pass.hessian_products(make_reference_backend(), graph, layers);
    EXPECT_LT(relative_error(exact, expected), 1e-6);
    const auto [on_cpu, likewise] = pass.hessian_products(make_cpu_backend(1), graph, layers);
    EXPECT_LT(relative_error(on_cpu, likewise), 2e-5);
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, Gradient, testing::ValuesIn(kBodies),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace covey::test
