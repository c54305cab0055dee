#include "cluster/launch/pmix_client.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "base/error.hpp"

namespace covey {
namespace {

constexpr std::string_view kRemedy =
    "Set COVEY_PMIX_LIBRARY to the libpmix.so that the launcher uses, or launch with "
    "srun --mpi=pmi2 or with Covey's mpirun";

// It stays loaded, since its threads outlive any owner. Its plug-ins need its symbols global.
void* load_library() {
  const char* named = std::getenv("COVEY_PMIX_LIBRARY");
  void* library = dlopen(named != nullptr ? named : "libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) refuse("a PMIx launch needs libpmix: {}. {}", dlerror(), kRemedy);
  return library;
}

/// The text of a value that libpmix allocated, which this frees.
std::optional<std::string> take_text(pmix::Value* value) {
  using Owner = std::unique_ptr<void, void (*)(void*)>;
  const Owner whole(value, std::free);
  if (value->type == pmix::kUint32) return std::to_string(value->data.uint32);
  if (value->type == pmix::kString && value->data.string != nullptr) {
    const Owner part(value->data.string, std::free);
    return value->data.string;
  }
  if (value->type == pmix::kBytes) {
    const Owner part(value->data.bytes.start, std::free);
    return std::string(value->data.bytes.start, value->data.bytes.size);
  }
  return std::nullopt;
}

}  // namespace

template <class Function>
Function* PmixClient::function(const char* name) const {
  void* address = dlsym(library_, name);
  if (address == nullptr) refuse("this is not a PMIx library: {}. {}", dlerror(), kRemedy);
  return reinterpret_cast<Function*>(address);
}

PmixClient::PmixClient() : library_(load_library()) {
  check(function<pmix::Init>("PMIx_Init")(&self_, nullptr, 0), "reach the launcher");
  size_ = std::stoi(get(pmix::kWholeJob, pmix::kJobSize));
}

std::optional<std::string> PmixClient::ranks_by_node() const {
  return find(pmix::kWholeJob, pmix::kRanksByNode);
}

std::vector<std::string> PmixClient::gather_all(const std::string& text) {
  // Bytes, because libpmix may hand a long string back compressed; and never none of them.
  std::string bytes = text + '\n';
  pmix::Value value{.type = pmix::kBytes};
  value.data.bytes = {bytes.data(), bytes.size()};
  const std::string key = fmt::format("covey.{}", gathers_++);
  check(function<pmix::Put>("PMIx_Put")(pmix::kGlobalScope, key.c_str(), &value), "store a key");
  check(function<pmix::Commit>("PMIx_Commit")(), "publish a key");

  pmix::Info collect{.value = {.type = pmix::kBool}};
  collect.value.data.flag = true;
  std::string_view(pmix::kCollectData).copy(collect.key.data(), collect.key.size() - 1);
  check(function<pmix::Fence>("PMIx_Fence")(nullptr, 0, &collect, 1), "meet the other ranks");

  std::vector<std::string> texts(size_);
  for (int owner = 0; owner < size_; ++owner) {
    texts[owner] = owner == rank() ? bytes : get(owner, key.c_str());
    texts[owner].pop_back();
  }
  return texts;
}

// The work is done by now, so a failure to take leave must not spoil the exit status.
void PmixClient::finalize() { function<pmix::Finalize>("PMIx_Finalize")(nullptr, 0); }

void PmixClient::abort(int status) {
  function<pmix::Abort>("PMIx_Abort")(status, "covey ended the job", nullptr, 0);
  std::_Exit(status);
}

void PmixClient::check(pmix::Status status, const char* what) const {
  if (status == pmix::kSuccess) return;
  refuse("PMIx cannot {}: {}. {}", what, function<pmix::ErrorString>("PMIx_Error_string")(status),
         kRemedy);
}

std::optional<std::string> PmixClient::find(std::uint32_t rank, const char* key) const {
  const pmix::Process owner{.job = self_.job, .rank = rank};
  pmix::Value* value = nullptr;
  const pmix::Status status = function<pmix::Get>("PMIx_Get")(&owner, key, nullptr, 0, &value);
  return status == pmix::kSuccess ? take_text(value) : std::nullopt;
}

std::string PmixClient::get(std::uint32_t rank, const char* key) const {
  auto text = find(rank, key);
  if (!text) refuse("PMIx does not have the key {}. {}", key, kRemedy);
  return *std::move(text);
}

}  // namespace covey
