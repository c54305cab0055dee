// Uses the API as a user would: `scenarios NAME --OPTION VALUE...`, with the options of a training
// run. What it finds goes to standard output, for test_api.py to judge.
#include <array>
#include <covey/covey.hpp>
#include <csignal>
#include <iomanip>
#include <iostream>

namespace {

using covey::Group;
using covey::Options;

static_assert(covey::Plain<std::array<int, 2>> && covey::Plain<std::vector<std::array<int, 2>>>);
static_assert(!covey::Plain<const char*> && !covey::Plain<std::string_view> &&
              !covey::Plain<std::vector<std::string>> && !covey::Plain<std::vector<bool>>);

/// Prints the values of the first rank as a line of TOML.
template <class T>
void show(const Group& group, const std::string& key, const std::vector<T>& values) {
  if (group.rank() != 0) return;
  std::cout << key << " = [" << std::setprecision(17);
  for (const T& value : values) std::cout << value << ", ";
  std::cout << "]\n";
}

/// What each rank catches from `work`, in quotes.
std::vector<std::string> errors_of(const Group& world, const std::function<void()>& work) {
  std::string message;
  try {
    work();
  } catch (const covey::Error& error) {
    message = error.what();
  }
  return world.gather("'''" + message + " '''");
}

void exchange(const Group& world, const Options& /*options*/) {
  const Group half = world.split(world.rank() % 2);
  show(world, "sizes", world.gather(half.size()));
  show(world, "sums", world.gather(half.reduce(world.rank())));
  show(world, "list", world.broadcast(std::vector<int>(world.rank(), 7), world.size() - 1));
  const std::string text = world.reduce(std::string(world.rank(), char('a' + world.rank())));
  show(world, "joined", world.gather("'" + text + "'"));
  show(world, "root", errors_of(world, [&] { world.broadcast(0, world.size()); }));
  show(world, "color", errors_of(world, [&] { world.split(-world.rank()); }));
}

void train(const Group& world, const Options& options) {
  std::vector<double> losses;
  const auto note = [&](const covey::Epoch& epoch) {
    losses.push_back(epoch.validation.at("loss"));
    return epoch.number != 2 || world.rank() != world.size() - 1;
  };
  const int first = covey::train(world, options, note) ? 1 : 0;
  show<int>(world, "finished", {first, covey::train(world, options, note) ? 1 : 0});
  show(world, "losses", losses);

  const covey::Model model(world, options.at("out"));
  const covey::Data data(model, options.at("data"), {{"split", "train"}});
  const covey::Scores scores = model.evaluate(data, {{"batch-size", "5"}});
  show<double>(world, "score",
               {scores.at("loss"), scores.at("accuracy"), scores.at("samples"), scores.at("auc")});
  const covey::Model best(world, options.at("out"), {{"best", "true"}});
  show(world, "predictions", world.broadcast(best.predict(data), world.size() - 1));

  const covey::Hessian hessian(model, data, {{"layers", "conv2,dense2"}});
  std::vector<double> vector(hessian.size());
  for (std::size_t i = 0; i < vector.size(); ++i) vector[i] = static_cast<double>(i % 7) - 3;
  show(world, "product", world.broadcast(hessian.multiply(vector), world.size() - 1));
  show(world, "length", errors_of(world, [&] { hessian.multiply({}); }));
}

/// Noise of 10x2x3 with three classes, which test_api.py makes too.
void memory(const Group& world, const Options& options) {
  std::vector<float> inputs(std::size_t{24} * 60);
  std::vector<int> labels(24);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<float>(i * i % 17) / 16;
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<int>(i % 3);
  const covey::Samples samples{{inputs, {24, 10, 2, 3}}, {{labels, {24}}}};
  const Options mine{{"model", "mlp"}, {"out", options.at("out")}, {"batch-size", "8"}};
  covey::train(world, mine, samples, samples);

  covey::Model model(world, options.at("out"));
  const covey::Data unlabelled(model, covey::Samples{samples.inputs});
  show<double>(world, "loss", {model.evaluate(covey::Data(model, samples)).at("loss")});
  covey::Tensor bias = model.weights().at("dense3.bias");
  show(world, "bias", bias.values);
  bias.values[1] += 2;
  model.set_weights({{"dense3.bias", bias}});
  show(world, "predictions", world.broadcast(model.predict(unlabelled), world.size() - 1));
  model.save("changed.h5");

  show(world, "unscored", errors_of(world, [&] { model.evaluate(unlabelled); }));
  show(world, "unknown", errors_of(world, [&] { model.set_weights({{"dense3.bais", bias}}); }));
  show(world, "misfit", errors_of(world, [&] { model.set_weights({{"dense1.bias", bias}}); }));
  show(world, "short", errors_of(world, [&] { covey::train(world, mine, {{labels, {24, 60}}}); }));
}

/// Two tables and two outputs, which test_api.py makes too.
void ports(const Group& world, const Options& options) {
  std::vector<float> left(24), right(24), sums(12);
  std::vector<int> kinds(12);
  for (std::size_t i = 0; i < 24; ++i) {
    left[i] = static_cast<float>(i % 5);
    right[i] = static_cast<float>(i % 7);
    sums[i / 2] += left[i] / 8;
    kinds[i / 2] = static_cast<int>(i / 2 % 3);
  }
  const covey::Samples samples{
      {left, {12, 2}}, {{kinds, {12}}}, {{"right", {right, {12, 2}}}, {"sum", {sums, {12}}}}};
  covey::train(world,
               {{"model", "ports.toml"},
                {"out", options.at("out")},
                {"images", "inputs,right"},
                {"labels", "targets,sum"}},
               samples);

  const covey::Model model(world, options.at("out"));
  const covey::Data data(model, samples);
  show<double>(world, "error", {model.evaluate(data).at("sum_mae")});
  show(world, "sums", model.predict(data, {{"output", "sum"}}));
  show(world, "unnamed", errors_of(world, [&] { model.predict(data); }));
}

void recover(const Group& world, const Options& options) {
  const Group group = world.split(world.rank() < 2 ? 0 : 1);
  Options mine = options;
  if (world.rank() < 2) mine["weight-decay"] = "1e30";
  mine["out"] += std::to_string(group.size());
  show(world, "diverged", errors_of(world, [&] { covey::train(group, mine); }));
  show(world, "misspelt", errors_of(world, [&] { covey::train(group, {{"epoch", "1"}}); }));
  show(world, "absent", errors_of(world, [&] { covey::Model(group, "absent"); }));
  show(world, "after", world.gather(group.reduce(1)));
}

void fail_in_one_group(const Group& world, const Options& /*options*/) {
  const Group group = world.split(world.rank());
  if (world.rank() == 1) const covey::Model model(group, "absent");
  world.gather(0);
}

void interrupt(const Group& world, const Options& options) {
  const bool finished = covey::train(world, options, [&](const covey::Epoch& /*epoch*/) {
    return world.rank() != 1 || std::raise(SIGTERM) == 0;
  });
  show(world, "finished", world.gather(finished));
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Group&, const Options&)> scenarios{
      {"exchange", exchange},  {"train", train},     {"memory", memory},
      {"ports", ports},        {"recover", recover}, {"fail", fail_in_one_group},
      {"interrupt", interrupt}};
  Options options;
  for (int i = 2; i + 1 < argc; i += 2) options[argv[i] + 2] = argv[i + 1];
  return covey::run([&](const Group& world) { scenarios.at(argv[1])(world, options); },
                    {{"threads", "1"}});
}
