#include "hessian/product.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/compile.hpp"
#include "graph/freezing.hpp"
#include "kernels/transfer.hpp"

namespace covey {

HessianProduct::HessianProduct(const Device& device, const Network& network,
                               const Objective& objective, const Dataset& data, const Scope& scope)
    : group_(device.group),
      backend_(*device.backend),
      data_(data),
      windows_(data.inputs.shape, network.graph.input()),
      share_(Range{0, data.size() * windows_.count()}.part(group_.rank(), group_.size())),
      batch_(std::max<Index>(1, std::min(scope.batch, share_.size()))),
      graph_(network.graph) {
  if (!data.targets) throw AgreedError(Status::usage, "a Hessian needs data with labels");
  const TaskLoss loss(objective.task(), graph_.input());
  const double scale = loss_scale(loss);
  group_.agree([&] {
    choose_layers(scope.layers);
    copy_parameters(network);
    compile(device, loss, scale);
  });
}

void HessianProduct::choose_layers(const std::vector<std::string>& names) {
  train_only(graph_, names);
  Index end = 0;
  for (const PlacedParameter& parameter : layout_.emplace(graph_).stored()) {
    if (!layout_->is_trained(parameter)) continue;
    const Index begin = std::exchange(end, end + parameter.range.size());
    segments_.push_back({parameter.name, graph_.layers()[parameter.layer].name, {begin, end}});
  }
  if (end == 0) refuse("all the weights of those layers are frozen; choose others with --layers");
  values_.resize(layout_->trained().size() + 1);
}

void HessianProduct::copy_parameters(const Network& from) {
  const Type type = backend_.traits().parameters;
  weights_ = backend_.allocate(layout_->trained().size(), type);
  direction_ = backend_.allocate(layout_->trained().size(), type);
  sums_ = backend_.allocate(layout_->trained().size(), Type::f64);
  fixed_ = backend_.allocate(layout_->fixed().size(), type);
  // Both layouts list the same parameters in the same order.
  for (std::size_t i = 0; const PlacedParameter& mine : layout_->parameters()) {
    backend_.copy(from.tensor_of(from.layout.parameters()[i++]), network().tensor_of(mine));
  }
  wait_for(backend_, backend_.fence());
}

Network HessianProduct::network() const {
  return {graph_, *layout_, weights_.tensor(), fixed_.tensor(), sums_.tensor()};
}

Draw HessianProduct::draw(Index window) const {
  return windows_.draw(data_.row(window / windows_.count()), window % windows_.count());
}

// The sums are divided by the count of samples at the end.
double HessianProduct::loss_scale(const TaskLoss& loss) const {
  if (const auto each = loss.even_weight(/*uncovered=*/!windows_.is_whole())) return 1 / *each;
  double mine = 0;
  for (Index i = share_.begin; i < share_.end; ++i) mine += loss.weight_of(data_.targets, draw(i));
  const double weight = group_.sum(mine);
  return weight > 0 ? static_cast<double>(data_.size() * windows_.count()) / weight : 0;
}

void HessianProduct::compile(const Device& device, const TaskLoss& loss, double scale) {
  const op::StepState state{.loss_scale = scale};
  state_ = backend_.allocate(sizeof(state), Type::u8);
  upload_bytes(backend_, std::as_bytes(std::span(&state, 1)), state_.tensor());

  const auto program_for = [&](Batch batch) {
    batch.state = state_.tensor();
    return std::make_shared<Program>(compile_hessian_product(network(), direction_.tensor(), batch,
                                                             loss, CompileOptions::of(backend_)));
  };
  constexpr std::size_t kMostArenaBytes = std::size_t{4} << 30;  // the usual batch is for images
  batch_ = std::clamp<Index>(kMostArenaBytes / program_for({1})->arena_bytes, 1, batch_);
  feeder_.emplace(backend_, data_.inputs, data_.targets,
                  Feeder::Needs{batch_, program_for({batch_})->arena_bytes,
                                graph_.standardizes_samples(), false, windows_.count()});
  std::vector<Executable::Variant> variants;
  for (const Index samples : {batch_, share_.size() % batch_}) {
    if (samples > 0) variants.push_back({program_for(feeder_->batch_of(samples))});
  }
  executable_ = Executable(device, variants);
  zero_sums_ = backend_.compile(op::Zero{sums_.tensor()});
}

template <class Visit>
void HessianProduct::for_each_value(Visit visit) const {
  auto segment = segments_.begin();
  for (const PlacedParameter& parameter : layout_->stored()) {
    if (!layout_->is_trained(parameter)) continue;
    const Index begin = (segment++)->range.begin;
    for_each_element(parameter, [&](Index at, Index i) { visit(at, begin + i); });
  }
}

Index HessianProduct::queue_share(const std::function<bool(double)>& interrupted) {
  zero_sums_();
  Index done = 0;
  while (done < share_.size() &&
         !interrupted(static_cast<double>(done) / static_cast<double>(share_.size()))) {
    const Index samples = std::min(batch_, share_.size() - done);
    const auto own = [this](Index sample) { return draw(share_.begin + sample); };
    feeder_->feed({done, done + samples}, own);
    feeder_->expect({done + samples, std::min(done + samples + batch_, share_.size())}, own);
    executable_.run(samples == batch_ ? 0 : 1);
    done += samples;
  }
  return done;
}

bool HessianProduct::multiply(std::span<const double> vector, std::span<double> product,
                              const std::function<bool(double)>& interrupted) {
  const std::span<double> flat(values_.data(), values_.size() - 1);
  for_each_value([&](Index at, Index i) { flat[at] = vector[i]; });
  upload<double>(backend_, flat, direction_.tensor());

  values_.back() = static_cast<double>(queue_share(interrupted));
  wait_for(backend_, backend_.fence());
  download(backend_, sums_.tensor(), flat);
  group_.sum(values_);

  const double samples = values_.back();
  if (samples < static_cast<double>(data_.size() * windows_.count())) return false;
  for_each_value([&](Index at, Index i) { product[i] = flat[at] / samples; });
  return true;
}

std::vector<double> HessianProduct::multiply(std::span<const double> vector) {
  group_.agree([&] {
    if (std::ssize(vector) == size()) return;
    refuse("the vector has {}, but the Hessian is of {}", counted(std::ssize(vector), "value"),
           counted(size(), "parameter"));
  });
  std::vector<double> product(vector.size());
  multiply(vector, product, [](double /*done*/) { return false; });
  return product;
}

}  // namespace covey
