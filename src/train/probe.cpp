#include "train/probe.hpp"

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/text.hpp"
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
  s.batch_size = std::min(samples_for(leading_shape(problem.graph)), problem.train.size());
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

/// The attributes of a `random` that always gives one number.
Property without_chance(Property attributes) {
  const Property* kind = attributes.find("distribution");
  const bool is_normal = kind != nullptr && lowercase(kind->text()) == "normal";
  attributes.items.push_back(property("value", is_normal ? 0.5 : 0.25));
  return attributes;
}

Graph steady(Graph graph, bool is_training, bool is_plain) {
  for (int i = 0; i < std::ssize(graph.nodes()); ++i) {
    const Node& node = graph.nodes()[i];
    if (const Property* rate = node.attributes.find("rate"); rate != nullptr && is_training)
      graph.replace(i, "scale", keeping_all(*rate));
    if (node.type == "random") graph.replace(i, "random", without_chance(node.attributes));
    if (node.type == "in_training" && is_plain)
      graph.replace(i, "constant", {.items = {property("values", 0)}});
    if (node.type == "where") graph.replace(i, "where", {});  // so that it heeds that constant
  }
  graph.drop_penalties();
  return graph;
}

Problem steady(Problem problem, bool is_plain) {
  problem.graph = steady(problem.graph, /*is_training=*/true, is_plain);
  problem.layout = ParameterLayout(problem.graph);
  for (SampleSet::Targets& targets : problem.train.targets) targets.weights = {};
  return problem;
}

Json definition_of(const Task& task, double smoothing) {
  return Json::object({{"name", std::string(name_of(task.loss, kLossNames))},
                       {"has_sigmoids", Json::boolean(task.has_sigmoids())},
                       {"smoothing", is_of_values(task.loss) ? 0 : smoothing},
                       {"class_weights", Json::array({task.weights.begin(), task.weights.end()})},
                       {"weighs_samples", Json::boolean(task.weighs_samples)},
                       {"factor", task.loss_weight}});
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
  Prober(const Device& device, const Problem& problem, const TrainSettings& settings, bool is_plain)
      : device_(device),
        backend_(*device.backend),
        problem_(problem),
        settings_(settings),
        samples_(settings.batch_size),
        steady_(steady(problem, is_plain)),
        stream_(stream_of(steady_, settings)),
        start_{starting_parameters(problem, settings), {}} {}

  Probe run() {
    const ParameterLayout& layout = problem_.layout;
    const std::set<std::string> uneven = make_uneven(layout, start_.parameters);
    keep("uneven/", start_.parameters, [&](const auto& p) { return uneven.contains(p.name); });

    Stepper stepper(device_, steady_, stream_, settings_);
    stepper.load(start_);
    go_forward("evaluation", steady(problem_.graph, false, false), stepper.network());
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

  /// Memory for values of this shape, which `keep_copies` reads.
  Tensor copy_called(const std::string& name, const Shape& sample) {
    const Buffer& memory = copies_
                               .emplace_back(name, sample,
                                             backend_.allocate(samples_ * sample.size(),
                                                               backend_.traits().activations))
                               .memory;
    return memory.tensor();
  }

  void keep_copies() {
    for (const auto& [name, sample, memory] : std::exchange(copies_, {}))
      keep(name, memory.tensor(), sample);
  }

  /// Copies a node's value if it is an input, and the targets of the outputs that it is.
  void copy_ends(Index node, const Emitter& emitter, const Tensor& y, const Feeder& feeder) {
    const Graph& graph = problem_.graph;
    const Node& own = graph.nodes()[node];
    if (own.type == "input")
      emitter.emit(op::copy(y, copy_called("inputs/" + graph.layer_of(own).name, own.shape)));
    for (const Outputs::Trained& output : problem_.outputs().trained()) {
      if (graph.outputs()[output.index].node != node) continue;
      Batch batch = feeder.batch_of(samples_);
      feeder.add_targets(output.index, batch);
      const Tensor there = copy_called(fmt::format("targets/{}", output.index), own.shape);
      TaskLoss(output.task(), leading_shape(graph)).gradient(TargetsOnly(emitter, there), batch, y);
    }
  }

  void go_forward(const std::string& mode, const Graph& graph, const Network& loaded) {
    Feeder feeder(backend_, fields_of(stream_.samples(), graph, /*with_targets=*/true), {samples_});
    feeder.feed({0, samples_}, [this](Index position) { return stream_.draw(position); });
    Batch batch = feeder.batch_of(samples_);
    batch.training = mode == "training";

    const Buffer sums = backend_.allocate(2 * std::ssize(graph.nodes()), Type::f64);
    backend_.compile(op::Zero{sums.tensor()})();
    const auto watch = [&](Index node, const Emitter& emitter, const Tensor& y) {
      emitter.emit(
          op::Pass{{y.size}, y, {op::summing({sums.tensor().slice({2 * node, 2 * node + 2})})}});
      copy_ends(node, emitter, y, feeder);
    };
    const Network network{graph, loaded.layout, loaded.weights, loaded.fixed, {}};
    const auto program = std::make_shared<Program>(
        compile_forward(network, batch, CompileOptions::of(backend_), watch));
    const Executable executable(device_, {{program}});
    executable.run(0);

    keep_copies();
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      keep(fmt::format("{}/{}", mode, i), program->outputs[i], graph.output(i));
    keep_layers(mode + "/layers", graph, download<float>(backend_, sums.tensor()));
  }

  Json facts_of_output(std::size_t which) const {
    const auto& [name, objective, role] = problem_.outputs().all[which];
    const bool lacks_ending =
        objective ? !is_of_values(objective->task().loss) : role == PortRole::none;
    const Conventions conventions =
        conventions_of(problem_.description.model).value_or(Conventions{});
    const Ending ending = lacks_ending ? conventions.ending(which) : Ending::none;
    return Json::object(
        {{"name", name},
         {"role", std::string(name_of(role, kPortRoleNames))},
         {"ending", std::string(name_of(ending, kEndingNames))},
         {"definition",
          objective ? definition_of(objective->task(), settings_.label_smoothing) : Json()}});
  }

  Json facts(double loss) const {
    std::vector<Json> inputs, targets, outputs;
    std::ranges::transform(problem_.graph.inputs(), std::back_inserter(inputs), &Port::name);
    std::ranges::transform(problem_.graph.targets(), std::back_inserter(targets), &Port::name);
    while (outputs.size() < problem_.outputs().all.size())
      outputs.push_back(facts_of_output(outputs.size()));
    return Json::object({{"inputs", Json::array(inputs)},
                         {"targets", Json::array(targets)},
                         {"outputs", Json::array(outputs)},
                         {"loss", loss}});
  }

  struct Copy {
    std::string name;
    Shape sample;
    Buffer memory;
  };

  const Device& device_;
  Backend& backend_;
  const Problem& problem_;
  const TrainSettings& settings_;
  Index samples_;
  Problem steady_;
  SampleStream stream_;
  FlatState start_;
  NamedArrays arrays_;
  std::deque<Copy> copies_;
};

}  // namespace

Probe probe(const Device& device, const Problem& problem, const TrainSettings& settings,
            bool is_plain) {
  return Prober(device.alone(), problem, for_one_gradient(settings, problem), is_plain).run();
}

}  // namespace covey
