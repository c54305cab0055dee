#include "data/reading_memo.hpp"

#include <sys/stat.h>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "hdf5/bundle.hpp"
#include "hdf5/reading.hpp"

namespace covey {
namespace {

constexpr const char* kFile = "/.readings.h5";

/// The time of the last change to the inode counts too, since a program can set the other back.
/// Empty if some file cannot be found.
std::string key_for(const StoredArray& array, const std::string& question) {
  Checksum checksum;
  checksum.add(std::span(question));
  for (const std::string& path : array.files()) {
    struct stat file{};
    if (stat(path.c_str(), &file) != 0) return "";
    checksum.add<Index>(std::array<Index, 5>{file.st_size, file.st_mtim.tv_sec,
                                             file.st_mtim.tv_nsec, file.st_ctim.tv_sec,
                                             file.st_ctim.tv_nsec});
  }
  return fmt::format("{:08x}", checksum.value());
}

}  // namespace

ReadingMemo::Answer ReadingMemo::saved_answer(const std::string& key) const {
  const std::string path = folder_ + kFile;
  try {
    return reading_hdf5(path, [&] { return open_hdf5(path).getDataSet(key).read<Answer>(); });
  } catch (const Error&) {
    return {};
  }
}

ReadingMemo::Answer ReadingMemo::recall(const Group& group, const StoredArray& array,
                                        const std::string& question,
                                        const std::function<Answer()>& find_out) {
  std::string key;
  Answer answer;
  group.on_chief([&] {
    key = key_for(array, question);
    if (!key.empty()) answer = used_.contains(key) ? used_.at(key) : saved_answer(key);
  });
  group.broadcast(key);
  group.broadcast(answer);
  if (answer.empty()) {
    answer = find_out();
    has_news_ = true;
  }
  if (!key.empty()) used_[key] = answer;
  return answer;
}

void ReadingMemo::save_in(const std::string& folder) const {
  if (!has_news_ || folder != folder_) return;
  Bundle file;
  for (const auto& [key, answer] : used_) file.numbers[key] = Numbers::list(answer);
  write_bundle(folder_ + kFile, file);
}

}  // namespace covey
