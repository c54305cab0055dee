#include "train/probe.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compile/compile.hpp"
#include "formats/pretrained.hpp"
#include "graph/emitter.hpp"
#include "graph/properties.hpp"
#include "kernels/transfer.hpp"
#include "objective/joint_loss.hpp"
#include "train/stepper.hpp"

namespace covey {
namespace {

/// More than the two that exporters trace with, so that a batch size that is built in shows.
Index samples_for(const Shape& input) {
  constexpr Index kValues = 1 << 17;
  return std::clamp<Index>(kValues / input.size(), 3, 8);
}

/// Those for a step that only leaves the gradient of a few undistorted samples.
TrainSettings for_one_gradient(TrainSettings s, const Problem& problem) {
  s.batch_size = samples_for(problem.graph.input());
  s.steps_per_epoch = s.accumulate = 1;
  s.no_shuffle = false;
  s.augment = {};
  s.exactness = {};
  s.optimizer = op::Optimizer::sgd;
  s.nesterov = s.amsgrad = s.centered = false;
  s.optimizer_file.reset();
  s.ema.reset();
  s.momentum = s.weight_decay = s.clip_norm = 0;
  return s;
}

/// The factor by which a dropout multiplies what it keeps, as the attributes of a `scale`.
Property keeping_all(const Property& rate) {
  const std::string factor = fmt::format("{}", 1 / (1 - rate.real()));
  return {.items = {{Property::Kind::real, "factor", rate.place, factor}}};
}

Graph without_chance_and_penalties(Graph graph) {
  for (int i = 0; i < std::ssize(graph.nodes()); ++i) {
    const Node& node = graph.nodes()[i];
    if (const Property* rate = node.attributes.find("rate"))
      graph.replace(i, "scale", keeping_all(*rate));
    if (node.type == "in_training")
      graph.replace(i, "constant", {.items = {property("values", 0)}});
    if (node.type == "where") graph.replace(i, "where", {});  // so that it heeds that constant
  }
  graph.drop_penalties();
  return graph;
}

std::vector<float> starting_parameters(const Problem& problem, const TrainSettings& settings) {
  std::vector<float> flat = initial_parameters(problem.layout, settings.seed);
  if (const auto file = initial_weights_of(settings)) {
    Log silent;
    adopt_weights(read_weights(*file), problem.graph, problem.layout, problem.description, flat,
                  silent);
  }
  return flat;
}

/// Returns the names of the tensors that it has changed.
std::set<std::string> make_uneven(const ParameterLayout& layout, std::span<float> flat) {
  constexpr double kMost = 0.1;
  const Random random(0, Purpose::weights);
  std::set<std::string> changed;
  for (const PlacedParameter& p : layout.stored()) {
    const std::span values = flat.subspan(p.range.begin, p.range.size());
    if (!layout.is_trained(p) || std::ranges::count(values, values.front()) < p.range.size())
      continue;
    for (Index i = p.range.begin; i < p.range.end; ++i)
      flat[i] += static_cast<float>(kMost * random.uniform(i));
    changed.insert(p.name);
  }
  return changed;
}

/// Of all that a loss emits, it passes on only the assembly of the targets, which go `there`.
class TargetsOnly final : public Emitter {
 public:
  TargetsOnly(const Emitter& emitter, const Tensor& there) : emitter_(emitter), there_(there) {}

  Tensor scratch(Index size, Type type) const override { return emitter_.scratch(size, type); }
  Tensor batch_sums(Index size) const override { return emitter_.batch_sums(size); }
  Tensor constant(const std::vector<double>& values, Type type) const override {
    return emitter_.constant(values, type);
  }

  Tensor emit(const op::Op& operation) const override {
    if (const auto* assembly = std::get_if<op::AssembleTargets>(&operation)) {
      op::AssembleTargets redirected = *assembly;
      redirected.y = there_;
      emitter_.emit(redirected);
    }
    return operation.writes().front();
  }

 private:
  const Emitter& emitter_;
  Tensor there_;
};

class Prober {
 public:
  Prober(const Device& device, const Problem& problem, const TrainSettings& settings)
      : device_(device),
        backend_(*device.backend),
        problem_(problem),
        settings_(settings),
        samples_(settings.batch_size),
        stream_(stream_of(problem, settings)),
        steady_(problem),
        start_{starting_parameters(problem, settings), {}} {
    steady_.graph = without_chance_and_penalties(problem.graph);
    steady_.layout = ParameterLayout(steady_.graph);
  }

  Probe run() {
    const ParameterLayout& layout = problem_.layout;
    const std::set<std::string> uneven = make_uneven(layout, start_.parameters);
    keep("uneven/", start_.parameters, [&](const auto& p) { return uneven.contains(p.name); });

    Stepper stepper(device_, steady_, stream_, settings_);
    stepper.load(start_);
    go_forward("evaluation", problem_.graph, stepper.network());
    go_forward("training", steady_.graph, stepper.network());
    stepper.load(start_);
    stepper.queue(0, /*rate=*/0);
    const double loss = stepper.collect().front().loss();
    keep("gradients/", download<float>(backend_, stepper.network().gradients),
         [&](const auto& p) { return layout.is_trained(p); });
    keep("statistics/", stepper.parameters(), [](const auto& p) { return p.is_statistic; });
    return {std::move(arrays_), facts(loss)};
  }

 private:
  template <class Test>
  void keep(const std::string& prefix, std::span<const float> flat, const Test& is_wanted) {
    NamedArrays all = problem_.layout.to_arrays(flat);
    for (const PlacedParameter& p : problem_.layout.stored()) {
      if (is_wanted(p)) arrays_[prefix + p.name] = std::move(all.at(p.name));
    }
  }

  void keep(const std::string& name, const Tensor& values, const Shape& sample) {
    Array& array =
        arrays_[name] = {{static_cast<std::size_t>(samples_)}, download<float>(backend_, values)};
    array.dims.insert(array.dims.end(), sample.begin(), sample.end());
  }

  /// `sums` has two for each node.
  void keep_layers(const std::string& name, const Graph& graph, const std::vector<float>& sums) {
    Array& table = arrays_[name] = {{graph.nodes().size(), 3}, {}};
    for (std::size_t i = 0; const Node& node : graph.nodes()) {
      table.values.push_back(static_cast<float>(samples_ * node.shape.size()));
      table.values.insert(table.values.end(), {sums[i], sums[i + 1]});
      i += 2;
    }
  }

  void go_forward(const std::string& mode, const Graph& graph, const Network& loaded) {
    Feeder feeder(backend_, fields_of(problem_.train, graph, /*with_targets=*/true), {samples_});
    feeder.feed({0, samples_}, [this](Index position) { return stream_.draw(position); });
    Batch batch = feeder.batch_of(samples_);
    feeder.add_targets(0, batch);
    batch.training = mode == "training";

    const CompileOptions options = CompileOptions::of(backend_);
    const Index nodes = std::ssize(graph.nodes());
    const Buffer inputs = backend_.allocate(samples_ * graph.input().size(), options.activations);
    const Buffer targets = backend_.allocate(samples_ * graph.output().size(), options.activations);
    const Buffer sums = backend_.allocate(2 * nodes, Type::f64);
    const TaskLoss loss(problem_.outputs().first().task(), graph.input());
    const auto watch = [&](Index node, const Emitter& emitter, const Tensor& y) {
      emitter.emit(op::ChannelSums{1, y, sums.tensor().slice({2 * node, 2 * node + 2})});
      if (node == 0) emitter.emit(op::Combine{.x = y, .y = inputs.tensor()});
      if (node == graph.outputs().front().node)
        loss.gradient(TargetsOnly(emitter, targets.tensor()), batch, y);
    };
    const Network network{graph, loaded.layout, loaded.weights, loaded.fixed, {}};
    const auto program = std::make_shared<Program>(compile_forward(network, batch, options, watch));
    const Executable executable(device_, {{program}});
    executable.run(0);

    keep("inputs", inputs.tensor(), graph.input());
    keep("targets", targets.tensor(), graph.output());
    keep(mode, program->outputs.front(), graph.output());
    keep_layers(mode + "/layers", graph, download<float>(backend_, sums.tensor()));
  }

  Json facts(double loss) const {
    const Task& task = problem_.outputs().first().task();
    const Ending ending =
        conventions_of(problem_.description.model).value_or(Conventions{}).ending();
    const Json definition =
        Json::object({{"name", std::string(name_of(task.loss, kLossNames))},
                      {"has_sigmoids", Json::boolean(task.has_sigmoids())},
                      {"smoothing", settings_.label_smoothing},
                      {"class_weights", Json::array({task.weights.begin(), task.weights.end()})},
                      {"weighs_samples", Json::boolean(task.weighs_samples)},
                      {"factor", task.loss_weight}});
    const Ending applied = is_of_values(task.loss) ? Ending::none : ending;
    return Json::object({{"ending", std::string(name_of(applied, kEndingNames))},
                         {"loss", loss},
                         {"definition", definition}});
  }

  const Device& device_;
  Backend& backend_;
  const Problem& problem_;
  const TrainSettings& settings_;
  Index samples_;
  SampleStream stream_;
  Problem steady_;
  FlatState start_;
  NamedArrays arrays_;
};

}  // namespace

Probe probe(const Device& device, const Problem& problem, const TrainSettings& settings) {
  if (problem.outputs().have_roles() || problem.graph.inputs().size() > 1 ||
      problem.outputs().are_several())
    refuse("covey probe takes models with one input and one output");
  return Prober(device.alone(), problem, for_one_gradient(settings, problem)).run();
}

}  // namespace covey
