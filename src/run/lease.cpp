#include "run/lease.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/full_disk.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"
#include "cluster/group.hpp"
#include "run/process_mark.hpp"

namespace covey {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::string_view kPrefix = ".lease-";

std::string path_of(const std::string& folder, long number) {
  return fmt::format("{}/{}{}", folder, kPrefix, number);
}

std::set<long> numbers_in(const std::string& folder) {
  std::set<long> numbers;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    long number = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    if (name == fmt::format("{}{}", kPrefix, number)) numbers.insert(number);
  }
  if (error) fail("cannot read {}: {}", folder, error.message());
  return numbers;
}

// The file is opened anew each time, since only that makes NFS show what others wrote.
std::string contents_of(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

/// The lease that counts, as it was at one moment. It is number 0 if there is none.
struct Holder {
  explicit Holder(const std::string& folder) {
    const std::set<long> numbers = numbers_in(folder);
    if (numbers.empty()) return;
    number = *numbers.rbegin();
    contents = contents_of(path_of(folder, number));
  }
  bool operator==(const Holder&) const = default;

  std::string name() const {
    return contents.empty() ? "another process" : contents.substr(0, contents.find('\n'));
  }
  bool is_gone() const {
    return number == 0 || has_provably_ended(contents.substr(contents.find('\n') + 1));
  }

  long number = 0;
  std::string contents;
};

std::string own_description() {
  const char* job = std::getenv("SLURM_JOB_ID");
  return fmt::format("process {} on {}{}\n{}\n", getpid(), host_name(),
                     job != nullptr ? fmt::format(" (Slurm job {})", job) : "", own_process_mark());
}

/// Watches `holder`, and returns whether it expired untouched. Refuses if its owner renews it.
bool expires(const std::string& folder, const Holder& holder, double expiry) {
  for (const Stopwatch waited; waited.seconds() < expiry;) {
    std::this_thread::sleep_for(Seconds(expiry / 100));
    const Holder now(folder);
    if (now.number != holder.number || now.is_gone()) return false;
    if (now != holder) {
      refuse("{} is in use by {}; wait for that job, stop it, or choose another --out", folder,
             now.name());
    }
  }
  return true;
}

}  // namespace

Lease::Lease(std::string folder, const Warn& warn, double expiry)
    : folder_(std::move(folder)), expiry_(expiry), owner_(own_description()) {
  while (!try_to_take(warn)) continue;
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep_alive(stop); });
}

Lease::~Lease() {
  keeper_ = {};
  const std::string path = path_of(folder_, number_);
  if (contents_of(path).starts_with(owner_)) unlink(path.c_str());
}

bool Lease::try_to_take(const Warn& warn) {
  const Holder holder(folder_);
  if (!holder.is_gone()) {
    warn(fmt::format("{} is held by {}; waiting up to {} to see if that is alive", folder_,
                     holder.name(), duration_text(expiry_)));
    if (!expires(folder_, holder, expiry_)) return false;
  }
  number_ = holder.number + 1;
  const std::string path = path_of(folder_, number_);
  const Descriptor file(create_file(path, O_EXCL));
  if (!file && errno == EEXIST) return false;
  renewed_.lap();
  const auto sign = [&] {
    return pwrite(file.number(), owner_.data(), owner_.size(), 0) == std::ssize(owner_);
  };
  if (!file || !outwait_full_disk(sign)) {
    const int cause = errno;
    if (file) unlink(path.c_str());
    fail("cannot write {}: {}", path, system_message(cause));
  }
  // An owner renews and then looks for a successor; we do the reverse. So one sees the other.
  if (contents_of(path_of(folder_, holder.number)) != holder.contents ||
      Holder(folder_).number != number_) {
    unlink(path.c_str());
    return false;
  }
  for (const long older : numbers_in(folder_)) {
    if (older < number_) unlink(path_of(folder_, older).c_str());
  }
  return true;
}

void Lease::keep_alive(const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  std::condition_variable_any alarm;
  while (!alarm.wait_for(lock, stop, Seconds(expiry_ / 10),
                         [&] { return lost_ || stop.stop_requested(); })) {
    try {
      renew();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): if it lasts, check() meets it too
    }
  }
}

void Lease::renew() const {
  const Stopwatch begun;
  const std::string path = path_of(folder_, number_);
  if (contents_of(path).starts_with(owner_)) {
    // In place, which needs no free space.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file) fail("cannot write {}: {}", path, system_message(errno));
    // Some file systems want it all the same, but then no successor can write either.
    const std::string text = fmt::format("{}{}\n", owner_, ++renewals_);
    if (write(file.number(), text.data(), text.size()) < 0 && !is_disk_full(errno))
      cannot_write(path);
  }
  const Holder holder(folder_);
  if (holder.number == number_ && holder.contents.empty()) fail("cannot read {}", path);
  lost_ = holder.number != number_ || !holder.contents.starts_with(owner_);
  renewed_ = begun;
}

void Lease::check() const {
  const std::scoped_lock lock(mutex_);
  if (!lost_ && renewed_.seconds() > expiry_ / 2) renew();
  if (lost_) {
    fail(
        "this job no longer holds {}, so it writes nothing more: another job took the folder over "
        "while this one stood still, or it was removed",
        folder_);
  }
}

}  // namespace covey
