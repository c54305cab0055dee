#include "runtime/exactness.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "kernels/cpu/cpu.hpp"

namespace covey {
namespace {

std::string sharing_text(const Parts& parts) {
  const Index most = parts.largest().size();
  const Index least = std::ranges::min(parts.branches(), {}, &Range::size).size();
  if (parts.branches().size() == 1) return "";
  return fmt::format(", {}{} on each rank", least < most ? fmt::format("{} to ", least) : "", most);
}

void warn_of_idleness(const Group& group, const Parts& parts, Index samples, Index threads,
                      Log& log) {
  const Index mine = std::min(parts.mine().size(), parts.my_samples({0, samples}).size());
  const auto total = [&](Index own) { return std::llround(group.sum(static_cast<double>(own))); };
  const Index idle_ranks = total(mine == 0 ? 1 : 0);
  const Index idle_threads = total(std::max<Index>(0, threads - mine));
  const Index all_threads = total(threads);
  const Index enough = group.size() * static_cast<Index>(std::bit_ceil<std::uint64_t>(
                                          std::llround(group.max(static_cast<double>(threads)))));
  if (idle_threads == 0) return;
  log.warn(fmt::format(
      "--exact={} leaves {}; {}", parts.count(),
      idle_ranks > 0
          ? fmt::format("{} of the {} ranks idle", idle_ranks, group.size())
          : fmt::format("{} of the {} threads idle in much of a step", idle_threads, all_threads),
      enough <= samples
          ? fmt::format("a new run with --exact={} would use them all", enough)
          : fmt::format("{} at a time cannot give each a part", counted(samples, "sample"))));
}

}  // namespace

std::optional<Parts> Exactness::parts_of(Index samples, const Group& group) const {
  if (!*this) return std::nullopt;
  return Parts(parts.value_or(default_parts(samples)), group.rank(), group.size());
}

Options options_of(Exactness& e) {
  constexpr Index kMostParts = 4096;
  const auto set = [&e](const std::string& text) {
    e.wanted = text != "false";
    e.parts.reset();
    if (e && text != "true") e.parts = option::parse_whole("exact", text, 1, kMostParts);
  };
  const auto get = [&e]() -> std::string {
    return e.parts ? std::to_string(*e.parts) : e ? "true" : "";
  };
  return {{"exact", "PARTS", "The same bits on any ranks and threads, by sums in fixed parts", set,
           get, false, "true"},
          option::choice("instruction-set", "Use no other (default: the widest of all ranks)",
                         e.instruction_set, kInstructionSetNames)};
}

Index default_parts(Index samples) {
  constexpr Index kSamplesEach = 16, kMost = 64;
  const auto parts = static_cast<Index>(std::bit_floor<std::uint64_t>(samples / kSamplesEach));
  return std::clamp<Index>(parts, std::min<Index>(samples, 2), kMost);
}

InstructionSet common_instruction_set(const Group& group) {
  return InstructionSet(-static_cast<int>(group.max(-static_cast<int>(widest_instruction_set()))));
}

void keep_to(const Device& device, std::optional<InstructionSet> set, std::string_view remedy,
             Log& log) {
  if (!set) return;
  device.group.agree([&] {
    try {
      device.backend->keep_to(*set);
    } catch (const Error& error) {
      refuse("{}{}", error.what(), widest_instruction_set() < *set ? remedy : "");
    }
  });
  const Backend::Traits traits = device.backend->traits();
  if (!traits.on_host) return;
  log.fact("device",
           fmt::format("kept to {}{}", name_of(*set, kInstructionSetNames),
                       traits.activations == Type::bf16 ? ", with products in float32" : ""));
}

void tell_of_parts(const Group& group, const Parts& parts, Index samples, int threads, Log& log) {
  log.fact("exact", counted(parts.count(), "part") + sharing_text(parts));
  warn_of_idleness(group, parts, samples, threads, log);
}

void require_same_bits(const Device& device, std::uint32_t checksum) {
  const Group& group = device.group;
  const std::vector<std::string> all = group.gather_all(std::to_string(checksum));
  const auto agreeing = [&](const std::string& one) { return std::ranges::count(all, one); };
  const auto usual = std::ranges::max_element(all, {}, agreeing);
  const auto odd = std::ranges::find_if(all, [&](const std::string& one) { return one != *usual; });
  if (odd == all.end()) return;
  const std::vector<std::string> names = group.gather_all(fmt::format(
      "rank {} on {}, with {},", group.rank(), host_name(), device.backend->traits().description));
  throw AgreedError(
      Status::usage,
      fmt::format("{} gives other bits for the same samples than {} so --exact cannot hold; use "
                  "nodes of one kind, with the same Covey and the same data",
                  names[odd - all.begin()], names[usual - all.begin()]));
}

}  // namespace covey
