#include "data/collections/collection.hpp"

#include "data/listing.hpp"

namespace covey {

std::string Collection::path(Index sample) const { return path_in(root, names[sample]); }

void Collection::keep(const std::function<bool(Index)>& wanted) {
  std::vector<bool> is_kept(size());
  for (Index sample = 0; sample < size(); ++sample) is_kept[sample] = wanted(sample);
  const auto thin = [&]<class List>(List& list) {
    List kept;
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (is_kept[i / (list.size() / is_kept.size())]) kept.push_back(std::move(list[i]));
    }
    list = std::move(kept);
  };
  for (Texts* list : {&names, &splits, &labels, &masks, &groups}) thin(*list);
  thin(values);
}

void Collection::broadcast(const Group& group) {
  for (std::string* text : {&origin, &root}) group.broadcast(*text);
  for (Texts* list : {&names, &splits, &labels, &masks, &groups, &columns}) group.broadcast(*list);
  group.broadcast(values);
  skipped = group.broadcast_value(skipped);
}

}  // namespace covey
