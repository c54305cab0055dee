#include "data/identity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/checksum.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// Sorted, and each once.
Witnesses distinct(Witnesses all) {
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

Witnesses all_inputs(const SampleSet& data) {
  Witnesses all;
  for (Index sample = 0; data.lead().review.checksums && sample < data.size(); ++sample) {
    const std::uint32_t checksum = data.lead().review.checksums->at(data.row(sample));
    if (checksum % 2 == 1) all.push_back(checksum);
  }
  return distinct(std::move(all));
}

std::uint32_t checksum_of_name(const std::string& name) {
  Checksum checksum;
  checksum.add(std::span(name));
  return checksum.value();
}

/// Their values may be random.
std::string fingerprint_of_fed(const SampleSet& data) {
  Checksum checksum;
  checksum.add(std::span(data.subset));
  return fmt::format("a script's samples of {}, selection {:08x}", shape_text(data.shape()),
                     checksum.value());
}

/// The least checksums are a random choice, and the same one of any two sets.
Witnesses least_of(const Witnesses& some, Witnesses more) {
  constexpr std::size_t kMost = 4096;
  more.insert(more.end(), some.begin(), some.end());
  Witnesses all = distinct(std::move(more));
  all.resize(std::min(all.size(), kMost));
  return all;
}

std::string fingerprint(const Dataset& data) {
  constexpr Index kImages = 256;
  Checksum checksum;
  if (!data.targets.reader) checksum.add(data.targets.values<const std::byte>());
  checksum.add(std::span(data.subset));
  for (Index sample = 0; sample < data.size(); sample += divide_up(data.size(), kImages)) {
    checksum.add(data.inputs.row(data.row(sample)).values<const std::byte>());
    if (data.targets.reader)
      checksum.add(data.targets.row(data.row(sample)).values<const std::byte>());
  }
  return fmt::format("{} of {}, checksum {:08x}", counted(data.size(), "image"),
                     shape_text(data.inputs.shape), checksum.value());
}

std::string digest(const Group& group, const Dataset& data) {
  const auto checksum_of = [](const Field& field, const Review& review, Index row) {
    return review.checksums ? review.checksums->at(row) : checksum_of_row(field.row(row));
  };
  const Range share = Range{0, data.size()}.part(group.rank(), group.size());
  std::uint32_t sum = 0;
  group.agree([&] {
    for (Index sample = share.begin; sample < share.end; ++sample) {
      Random mixer(sample, Purpose::noise);
      if (data.targets.reader)
        mixer = mixer.branch(checksum_of(data.targets, data.target_review, data.row(sample)));
      sum += mixer.bits(checksum_of(data.inputs, data.review, data.row(sample)));
    }
  });
  return fmt::format("{:08x}", static_cast<std::uint32_t>(std::llround(group.sum(sum))));
}

}  // namespace

std::string fingerprint(const SampleSet& data) {
  if (data.is_vouched_for) return fingerprint_of_fed(data);
  std::string text;
  for (const Dataset& some : data.all_fields())
    text += (text.empty() ? "" : " and ") + fingerprint(some);
  return text;
}

std::string digest(const Group& group, const SampleSet& data) {
  if (data.is_vouched_for) return "";
  std::string text;
  for (const Dataset& some : data.all_fields()) text += digest(group, some);
  return text;
}

Witnesses witnesses_of(const SampleSet& data, Witnesses earlier) {
  return least_of(all_inputs(data), std::move(earlier));
}

Witnesses witnesses_of(const std::vector<std::string>& names, Witnesses earlier) {
  Witnesses all(names.size());
  std::ranges::transform(names, all.begin(), checksum_of_name);
  return least_of(all, std::move(earlier));
}

bool is_witnessed(const std::vector<std::string>& names, const Witnesses& witnesses) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return std::ranges::binary_search(witnesses, checksum_of_name(name));
  });
}

bool is_witnessed(const SampleSet& data, const Witnesses& witnesses) {
  constexpr double kStrayShare = 0.02;
  if (witnesses.empty() || !data.lead().review.checksums) return false;
  Witnesses own = all_inputs(data), shared;
  std::erase_if(own, [&](std::uint32_t checksum) { return checksum > witnesses.back(); });
  std::ranges::set_intersection(own, witnesses, std::back_inserter(shared));
  return static_cast<double>(shared.size()) > kStrayShare * static_cast<double>(own.size());
}

}  // namespace covey
