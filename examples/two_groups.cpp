// All ranks train a model for an epoch. Then half of them go on training it, while the others
// measure how sharp its loss is, and the two groups tell each other what they found.
//
//   mpirun -n 4 two_groups DATA OUT
#include <cmath>
#include <covey/covey.hpp>
#include <iostream>
#include <numeric>

namespace {

double train_further(const covey::Group& group, const covey::Options& options,
                     const std::string& data) {
  covey::train(group, options, [&](const covey::Epoch& epoch) {
    if (group.rank() == 0) {
      std::cout << "epoch " << epoch.number << ": loss " << epoch.train.at("loss") << '\n';
    }
    return epoch.train.at("accuracy") < 0.99;
  });
  const covey::Model model(group, options.at("out"));
  return model.evaluate(covey::Data(model, data)).at("accuracy");
}

// Power iteration finds the Hessian's eigenvalue of the largest magnitude.
double sharpness(const covey::Group& group, const std::string& run, const std::string& data) {
  const covey::Model model(group, run);
  const covey::Hessian hessian(model, covey::Data(model, data));
  std::vector<double> vector(hessian.size(), 1.0);
  double length = 0;
  for (int step = 0; step < 20; ++step) {
    vector = hessian.multiply(vector);
    length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
    for (double& value : vector) value /= length;
  }
  return length;
}

void program(const covey::Group& world, const std::string& data, const std::string& out) {
  if (world.size() < 2) throw std::runtime_error("two groups need at least two ranks");
  const std::string first = out + "/first";
  if (!covey::train(world, {{"model", "mlp"}, {"data", data}, {"epochs", "1"}, {"out", first}})) {
    return;
  }

  const int trainers = world.size() / 2;
  const bool trains = world.rank() < trainers;
  const covey::Group group = world.split(trains ? 0 : 1);
  double accuracy = 0;
  double eigenvalue = 0;
  if (trains) {
    const covey::Options options{{"model", "mlp"}, {"data", data},  {"init", first},
                                 {"lr", "0.1"},    {"epochs", "3"}, {"out", out + "/second"}};
    accuracy = train_further(group, options, data);
  } else {
    eigenvalue = sharpness(group, first, data);
  }

  accuracy = world.broadcast(accuracy, 0);
  eigenvalue = world.broadcast(eigenvalue, trainers);
  if (world.rank() == 0) {
    std::cout << "sharpness before: " << eigenvalue << "\naccuracy after: " << accuracy << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  return covey::run([&](const covey::Group& world) {
    if (argc != 3) throw std::runtime_error("the usage is two_groups DATA OUT");
    program(world, argv[1], argv[2]);
  });
}
