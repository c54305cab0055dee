#include "cluster/bisection.hpp"

#include <algorithm>

namespace covey {
namespace {

template <class T>
void add(const std::byte* terms, std::byte* sums, Index count) {
  const auto* from = reinterpret_cast<const T*>(terms);
  auto* to = reinterpret_cast<T*>(sums);
  for (Index i = 0; i < count; ++i) to[i] += from[i];
}

}  // namespace

Bisection::Bisection(Group group, Collective what, const Array& array, int tag)
    : group_(std::move(group)), array_(array), tag_(tag) {
  const auto pieces_of = [&](Range ranks) {
    return Range{piece_of(array.size, static_cast<int>(ranks.begin), group_.size()).begin,
                 piece_of(array.size, static_cast<int>(ranks.end - 1), group_.size()).end};
  };
  std::vector<Round> back;
  Index most_received = 0;
  for (Range ours{0, group_.size()}; ours.size() > 1;) {
    Range theirs = ours.part(1, 2);
    ours = ours.part(0, 2);
    if (group_.rank() >= ours.end) std::swap(ours, theirs);
    // Where the halves differ in size, a rank may hear from two others or from none.
    const Index place = group_.rank() - ours.begin;
    const std::vector to{static_cast<int>(theirs.begin + place % theirs.size())};
    std::vector<int> from;
    for (Index other = theirs.begin + place; other < theirs.end; other += ours.size())
      from.push_back(static_cast<int>(other));
    if (what != Collective::scatter) back.push_back({pieces_of(ours), pieces_of(theirs), from, to});
    if (what == Collective::gather) continue;
    rounds_.push_back({pieces_of(theirs), pieces_of(ours), to, from, true});
    most_received = std::max(most_received, std::ssize(from) * pieces_of(ours).size());
  }
  rounds_.insert(rounds_.end(), back.rbegin(), back.rend());
  inbox_ = std::make_unique_for_overwrite<std::byte[]>(most_received * size_of(array.type));
}

bool Bisection::advance() {
  while (std::ranges::all_of(messages_, &Request::done)) {
    if (!messages_.empty() && rounds_[begun_ - 1].adds) add_inbox(rounds_[begun_ - 1]);
    messages_.clear();
    if (begun_ == rounds_.size()) return true;
    begin(rounds_[begun_++]);
  }
  return false;
}

void Bisection::begin(const Round& round) {
  const auto [values, size, type] = array_;
  std::byte* next = round.adds ? inbox_.get() : at(round.received.begin);
  for (const int rank : round.from) {
    messages_.push_back(group_.start_receive(next, round.received.size(), type, rank, tag_));
    next += round.received.size() * size_of(type);
  }
  for (const int rank : round.to)
    messages_.push_back(
        group_.start_send(at(round.sent.begin), round.sent.size(), type, rank, tag_));
}

void Bisection::add_inbox(const Round& round) const {
  const auto add_terms = array_.type == Type::f32   ? add<float>
                         : array_.type == Type::f64 ? add<double>
                                                    : add<std::int32_t>;
  const Index count = round.received.size();
  for (Index i = 0; i < std::ssize(round.from); ++i)
    add_terms(&inbox_[i * count * size_of(array_.type)], at(round.received.begin), count);
}

}  // namespace covey
