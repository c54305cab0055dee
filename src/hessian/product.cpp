#include "hessian/product.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "hessian/tangent.hpp"
#include "kernels/transfer.hpp"

namespace covey {

void train_only(Model& model, const std::vector<std::string>& layers) {
  if (!layers.empty()) {
    for (Layer& layer : model.layers) layer.trainable = false;
    for (const int i : named_layers(model, layers, "layers")) model.layers[i].trainable = true;
  }
  const auto is_trained = [](const Layer& layer) { return layer.trainable && layer.has_weights(); };
  if (std::ranges::none_of(model.layers, is_trained)) {
    refuse("the model has no trainable layer; choose some with --layers");
  }
}

HessianProduct::HessianProduct(const Device& device, const Network& network, const Dataset& data,
                               const Scope& scope)
    : group_(device.group),
      backend_(*device.backend),
      data_(data),
      share_(Range{0, data.size()}.part(group_.rank(), group_.size())),
      batch_(std::max<Index>(1, std::min(scope.batch, share_.size()))),
      model_(network.model) {
  group_.agree([&] {
    if (data.labels.empty()) refuse("a Hessian needs data with labels");
    choose_layers(scope.layers);
    copy_parameters(network);
    compile(device.records);
  });
}

void HessianProduct::choose_layers(const std::vector<std::string>& names) {
  train_only(model_, names);
  Index end = 0;
  for (const Parameter& parameter : layout_.emplace(model_).parameters()) {
    if (parameter.range.end > layout_->trained().end) continue;
    const Index begin = std::exchange(end, end + parameter.range.size());
    segments_.push_back({parameter.name, model_.layers[parameter.layer].name, {begin, end}});
  }
  values_.resize(layout_->trained().size() + 1);
}

void HessianProduct::copy_parameters(const Network& from) {
  const Type type = backend_.traits().parameters;
  weights_ = backend_.allocate(layout_->trained().size(), type);
  direction_ = backend_.allocate(layout_->trained().size(), type);
  sums_ = backend_.allocate(layout_->trained().size(), Type::f64);
  fixed_ = backend_.allocate(layout_->fixed().size(), type);
  for (const Parameter& p : layout_->parameters()) {
    backend_.copy(from.parameter(p.layer, p.role), network().parameter(p.layer, p.role));
  }
  wait_for(backend_, backend_.fence());
}

Network HessianProduct::network() const {
  return {model_, *layout_, weights_.tensor(), fixed_.tensor(), sums_.tensor()};
}

void HessianProduct::compile(bool record) {
  const op::StepState state;
  state_ = backend_.allocate(sizeof(state), Type::u8);
  upload_bytes(backend_, std::as_bytes(std::span(&state, 1)), state_.tensor());
  scores_ = backend_.allocate(2 * batch_, Type::f64);

  // A product keeps what a backward pass keeps, the tangents of that, and two terms of each sum.
  const Type type = backend_.traits().activations;
  const PlanOptions backward{.samples = batch_, .activations = type, .backward = true};
  feeder_.emplace(backend_, data_.images, batch_,
                  3 * scratch_bytes(model_, *layout_, backward) + sums_.tensor().bytes());
  Ports ports = feeder_->ports();
  ports.state = state_.tensor();
  ports.scores = scores_.tensor();

  std::size_t bytes = 0;
  for (const Index samples : {batch_, share_.size() % batch_}) {
    if (samples == 0) continue;
    passes_.push_back(
        {samples, plan_hessian_product(network(), direction_.tensor(), ports, samples, type)});
    bytes = std::max(bytes, passes_.back().program.arena_bytes());
  }
  arena_ = backend_.allocate(static_cast<Index>(bytes), Type::u8);
  for (Pass& pass : passes_) {
    pass.program.bind(arena_.tensor());
    for (const auto& [action, activity] : pass.program.instructions()) {
      pass.sequence.add(backend_.compile(std::get<op::Op>(action)), activity);
    }
    if (record) pass.sequence.record(backend_);
  }
  zero_sums_ = backend_.compile(op::Zero{sums_.tensor()});
}

template <class Visit>
void HessianProduct::for_each_value(Visit visit) const {
  auto segment = segments_.begin();
  for (const Parameter& parameter : layout_->parameters()) {
    if (parameter.range.end > layout_->trained().end) continue;
    const Index begin = (segment++)->range.begin;
    for_each_element(parameter, [&](Index at, Index i) { visit(at, begin + i); });
  }
}

Index HessianProduct::queue_share(const std::function<bool(double)>& interrupted) {
  zero_sums_();
  Index done = 0;
  while (done < share_.size() &&
         !interrupted(static_cast<double>(done) / static_cast<double>(share_.size()))) {
    const Pass& pass = share_.size() - done >= batch_ ? passes_.front() : passes_.back();
    feeder_->feed({done, done + pass.samples}, [this](Index sample) {
      const Index row = data_.row(share_.begin + sample);
      return Draw{.row = row, .label = data_.labels[row]};
    });
    pass.sequence.run();
    done += pass.samples;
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
  if (samples < static_cast<double>(data_.size())) return false;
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
