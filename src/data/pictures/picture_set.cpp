#include "data/pictures/picture_set.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/pictures/conversion.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T from_bytes(std::string_view bytes) {
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// Comes before each file's result, or its problem, on the way to the chief.
struct Envelope {
  std::size_t length = 0;
  bool is_problem = false;
};

std::string attempt(const std::function<std::string()>& work) {
  try {
    const std::string result = work();
    return bytes_of(Envelope{result.size(), false}) + result;
  } catch (const Error& error) {
    return bytes_of(Envelope{std::strlen(error.what()), true}) + error.what();
  }
}

}  // namespace

PictureSet::PictureSet(Group group, std::vector<std::string> paths, bool skip_bad,
                       ReadingListener listener)
    : group_(std::move(group)),
      paths_(std::move(paths)),
      skip_bad_(skip_bad),
      listener_(std::move(listener)) {
  group_.broadcast(paths_);
  const auto read = [](const std::string& path) {
    const Picture picture = read_picture(path, Reading::header);
    return bytes_of(Header{picture.extent(), picture.form.shape.channels, picture.form.type});
  };
  share_out("checking", sizeof(Header), read, [&](Index file, std::string_view bytes) {
    headers_[file] = from_bytes<Header>(bytes);
  });
  group_.on_chief([&] {
    if (headers_.empty()) check_readable();
  });
}

ImageForm PictureSet::form(std::optional<Extent> size, std::optional<Index> channels) const {
  ImageForm found{.type = Type::u16};
  group_.on_chief([&] {
    const Extent extent = size ? *size : common_extent();
    found.shape = {extent.height, extent.width, 1};
    for (const auto& [file, header] : headers_) {
      found.shape.channels = channels.value_or(std::max(found.shape.channels, header.channels));
      if (header.type == Type::u8) found.type = Type::u8;
    }
    if (const auto mix = mixed_depths()) listener_.warn(*mix + "; all are taken with 8");
  });
  return group_.broadcast_value(found);
}

std::optional<std::string> PictureSet::mixed_depths() const {
  std::map<Type, Index> first;
  for (const auto& [file, header] : headers_) first.try_emplace(header.type, file);
  if (first.size() < 2) return std::nullopt;
  return fmt::format("{} has 8 bits, but {} has 16", paths_[first.at(Type::u8)],
                     paths_[first.at(Type::u16)]);
}

void PictureSet::decode(const ImageForm& form,
                        const std::function<void(Index, std::span<const std::byte>)>& take) {
  std::vector<std::byte> pixels(form.bytes());
  const auto read = [&](const std::string& path) {
    const Picture picture = read_picture(path, Reading::whole);
    convert({picture.form, form, picture.orientation, picture.form.white() / form.white()},
            picture.pixels.get(), pixels);
    return std::string(reinterpret_cast<const char*>(pixels.data()), pixels.size());
  };
  share_out("decoding", form.bytes(), read, [&](Index file, std::string_view bytes) {
    take(file, std::as_bytes(std::span(bytes)));
  });
  group_.on_chief([&] { check_readable(); });
}

// In each round every rank takes the next few files, so the results arrive in order.
void PictureSet::share_out(std::string_view activity, std::size_t result_bytes, const Work& work,
                           const Take& take) {
  constexpr std::size_t kRoundBytes = 1 << 26;
  const Index each = std::clamp<Index>(kRoundBytes / result_bytes / group_.size(), 1, 32);
  const Index total = std::ssize(paths_);
  for (Range round; round.end < total;) {
    round = {round.end, std::min(total, round.end + each * group_.size())};
    std::string mine;
    group_.agree([&] {
      const Range share = round.part(group_.rank(), group_.size());
      for (Index i = share.begin; i < share.end; ++i)
        mine += attempt([&] { return work(paths_[i]); });
    });
    const std::string all = group_.gather(mine);
    group_.on_chief([&] {
      std::string_view rest = all;
      for (Index file = round.begin; file < round.end; ++file) {
        const auto [length, is_problem] = from_bytes<Envelope>(rest);
        const std::string_view contents = rest.substr(sizeof(Envelope), length);
        rest.remove_prefix(sizeof(Envelope) + length);
        if (is_problem) problems_.emplace(file, contents);
        if (is_readable(file)) take(file, contents);
      }
      listener_.progress(activity, round.end, total);
    });
  }
}

Extent PictureSet::common_extent() const {
  const auto& [first, usual] = *headers_.begin();
  for (const auto& [file, header] : headers_) {
    if (header.extent == usual.extent) continue;
    refuse(
        "the images differ in size: {} is {}x{}, and {} is {}x{}. covey pack --size gives them one",
        paths_[first], usual.extent.height, usual.extent.width, paths_[file], header.extent.height,
        header.extent.width);
  }
  return usual.extent;
}

void PictureSet::check_readable() const {
  const bool can_go_on = readable_count() > 0;
  if (can_go_on && (skip_bad_ || problems_.empty())) {
    for (const auto& [file, problem] : problems_) listener_.warn("skipped: " + problem);
    return;
  }
  std::string list;
  for (const auto& [file, problem] : problems_) list += "\n  " + problem;
  refuse("{} of {} cannot be read{}:{}", with_commas(std::ssize(problems_)),
         counted(std::ssize(paths_), "file"), can_go_on ? " (--skip-bad leaves them out)" : "",
         list);
}

}  // namespace covey
