#include "data/collections/collection.hpp"

#include <algorithm>
#include <ranges>
#include "data/listing.hpp"

namespace covey {
namespace {

/// Of a list that has the same number of items for each sample.
template <class T>
std::span<const T> share_of(const std::vector<T>& list, Index sample, Index samples) {
  const std::size_t each = list.size() / samples;
  return std::span(list).subspan(sample * each, each);
}

}  // namespace

std::string Collection::path(Index sample) const { return path_in(root, names[sample]); }

Collection::Texts Collection::paths(Index sample) const {
  Texts all{path(sample)};
  for (const std::string& name : share_of(more_names, sample, size()))
    all.push_back(path_in(root, name));
  return all;
}

Collection::Texts Collection::mask_paths(Index sample) const {
  Texts all{masks[sample]};
  std::ranges::copy(share_of(more_masks, sample, size()), std::back_inserter(all));
  return all;
}

void Collection::choose(const std::vector<Index>& samples) {
  const auto thin = [&, count = size()]<class List>(List& list) {
    List kept;
    for (const Index sample : samples)
      std::ranges::copy(share_of(list, sample, count), std::back_inserter(kept));
    list = std::move(kept);
  };
  for (Texts* list : {&names, &splits, &labels, &masks, &groups, &more_names, &more_masks, &titles})
    thin(*list);
  thin(values);
}

void Collection::keep(const std::function<bool(Index)>& wanted) {
  std::vector<Index> kept;
  std::ranges::copy_if(std::views::iota(Index{0}, size()), std::back_inserter(kept), wanted);
  choose(kept);
}

void Collection::broadcast(const Group& group) {
  for (std::string* text : {&origin, &root}) group.broadcast(*text);
  for (Texts* list :
       {&names, &splits, &labels, &masks, &groups, &more_names, &more_masks, &titles, &columns})
    group.broadcast(*list);
  group.broadcast(values);
  skipped = group.broadcast_value(skipped);
  unlabelled = group.broadcast_value(unlabelled);
}

}  // namespace covey
