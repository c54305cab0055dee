#include "kernels/ops.hpp"

namespace covey::op {
namespace {

Images in_images(const Sliding& s) { return {s.batch, s.in.pixels(), s.in.channels}; }
Images out_images(const Sliding& s) { return {s.batch, s.out.pixels(), s.out.channels}; }
Images in_images(const Product& p) { return {p.batch, 1, p.in}; }
Images out_images(const Product& p) { return {p.batch, 1, p.out}; }

template <class Operation>
std::vector<End> inputs_of(Operation& o) {
  std::vector<End> all;
  if constexpr (std::is_same_v<Operation, Pass>) all.push_back({o.shape, &o.x, &o.stages});
  if constexpr (requires { o.x.prologue; })
    all.push_back({in_images(o.shape), &o.x.stored, &o.x.prologue});
  if constexpr (requires { o.dy.prologue; })
    all.push_back({out_images(o.shape), &o.dy.stored, &o.dy.prologue});
  return all;
}

template <class Operation>
std::optional<End> output_of(Operation& o) {
  if constexpr (std::is_same_v<Operation, Pass>) return End{o.shape, nullptr, &o.stages};
  if constexpr (requires { o.y.epilogue; }) return End{out_images(o.shape), nullptr, &o.y.epilogue};
  if constexpr (requires { o.dx.epilogue; })
    return End{in_images(o.shape), nullptr, &o.dx.epilogue};
  return std::nullopt;
}

/// Those that are present.
struct Members {
  explicit Members(const Op& given) {
    Op& operation = const_cast<Op&>(given);  // only to find its members
    const std::optional<End> output = operation.output();
    if (output) add(*output->stages);
    std::visit([&](const auto& o) { add(o.reads(), read), add(o.writes(), written); }, operation);
    for (const End& input : operation.inputs()) {
      add(*input.stored);
      if (!output || input.stages != output->stages) add(*input.stages);
    }
  }

  static void add(const TensorRefs& some, TensorRefs& list) {
    for (const Tensor& tensor : some) {
      if (tensor) list.emplace_back(tensor);
    }
  }
  void add(const Strips& strips) {
    for (const Strip& strip : strips.all) read.emplace_back(strip.tensor);
  }
  void add(const Stages& stages) {
    for (const auto& [kind, function, other, affine, y, sums] : stages) {
      add(other);
      add({affine.centre, affine.scale, affine.shift}, read);
      add({y, sums.both, sums.terms, sums.products}, written);
    }
  }

  TensorRefs read, written;
};

Tensors copies_of(const TensorRefs& operands) { return {operands.begin(), operands.end()}; }

}  // namespace

Op::Op() = default;
Op::Op(const Op&) = default;
Op::Op(Op&&) noexcept = default;
Op& Op::operator=(const Op&) = default;
Op& Op::operator=(Op&&) noexcept = default;
Op::~Op() = default;

Tensors Op::reads() const { return copies_of(Members(*this).read); }
Tensors Op::writes() const { return copies_of(Members(*this).written); }

std::vector<End> Op::inputs() {
  return std::visit([](auto& o) { return inputs_of(o); }, *this);
}

std::optional<End> Op::output() {
  return std::visit([](auto& o) { return output_of(o); }, *this);
}

std::vector<End> Op::ends() {
  std::vector<End> all = inputs();
  if (const std::optional<End> last = output(); last && !std::holds_alternative<Pass>(*this))
    all.push_back(*last);
  return all;
}

void Op::for_each_tensor(const std::function<void(Tensor&)>& change) {
  const Members members(*this);
  for (const TensorRefs& some : {members.read, members.written}) {
    for (const Tensor& member : some) change(const_cast<Tensor&>(member));  // this is not const
  }
}

}  // namespace covey::op
