#include "data/feeding/feed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "cluster/group.hpp"
#include "data/feeding/batch_feed.hpp"
#include "data/feeding/sample_feed.hpp"
#include "data/feeding/spool.hpp"
#include "data/feeding/workers.hpp"

namespace covey {
namespace {

std::shared_ptr<Feed> spooled_feed(const Manifest& manifest, const SampleSet& sample,
                                   const Unpack& unpack, bool is_chief) {
  const auto fetch = [=, folder = manifest.folder + "/spool"](Index step) {
    const auto load = [=] { return unpack(spooled_batch(folder, step, is_chief).bytes()); };
    return std::async(std::launch::deferred, load).share();
  };
  return std::make_shared<BatchFeed>(manifest, sample, fetch, 0);
}

std::shared_ptr<Feed> feed_of_workers(const Manifest& manifest, const SampleSet& sample,
                                      const Unpack& unpack, Workers& workers, Index seed) {
  const SampleFeed::Ask ask = [&workers, open = std::make_shared<const Unpack>(unpack),
                               opening = fmt::format("{} {} ", file_name(manifest.folder), seed)](
                                  const std::string& request) {
    return workers.ask(opening + request, open);
  };
  if (!manifest.brings_whole_batches())
    return std::make_shared<SampleFeed>(manifest, sample, ask, workers.count());
  const auto fetch = [ask](Index step) { return ask(fmt::format("batch {}", step)); };
  return std::make_shared<BatchFeed>(manifest, sample, fetch, workers.count() + 1);
}

}  // namespace

std::shared_ptr<Feed> Feed::open(const Group& group, const Manifest& manifest,
                                 const ReadOptions::Feeding& options, const SampleSet& sample,
                                 const Unpack& unpack) {
  static std::map<std::pair<std::string, std::size_t>, std::shared_ptr<Feed>> opened;
  std::shared_ptr<Feed>& feed = opened[{manifest.folder, sample.labelled().size()}];
  const int ranks_on_node = group.node().size();
  group.agree([&] {
    if (feed) return;
    feed = manifest.kind == Manifest::Kind::spooled
               ? spooled_feed(manifest, sample, unpack, group.is_chief())
               : feed_of_workers(manifest, sample, unpack,
                                 Workers::of_rank(options.python, manifest, ranks_on_node),
                                 options.seed);
  });
  return feed;
}

SampleSet Feed::samples(SampleSet sample) {
  sample.feed = shared_from_this();
  for (std::size_t index = 0; Field* field : fields_in(sample)) {
    const auto read = [feed = sample.feed, which = index++](Index row, std::span<std::byte> bytes) {
      const std::scoped_lock lock(feed->one_reader_);
      feed->read(which, row, bytes);
    };
    if (!*field) continue;
    field->count = count_;
    field->memory = {};
    field->reader = std::make_shared<RowReader>(read);
  }
  for (Dataset& input : sample.inputs) input.review.checksums = nullptr;
  for (SampleSet::Targets& output : sample.targets)
    output.review.checksums = output.weights_review.checksums = nullptr;
  return sample;
}

void Feed::note_wait(double seconds) {
  if (std::exchange(has_begun_, true)) seconds_waited_ += seconds;
}

void Feed::copy(Place place, std::size_t field, std::span<std::byte> bytes) {
  const Field& source = *fields_in(place.samples)[field];
  if (source.reader) return source.reader->read(place.row, bytes);
  std::ranges::copy(source.row(place.row).memory.bytes(), bytes.begin());
}

}  // namespace covey
