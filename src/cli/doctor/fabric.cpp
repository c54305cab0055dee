#include "cli/doctor/fabric.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace covey {
namespace {

namespace fs = std::filesystem;
using Counters = std::map<std::string, double>;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> devices_of_class(const char* name) {
  const char* top = std::getenv("SYSFS_PATH");
  return entries_of(fs::path(top != nullptr ? top : "/sys") / "class" / name);
}

/// The number that it begins with, or zero.
double number_in(const fs::path& file) {
  double number = 0;
  std::ifstream(file) >> number;
  return number;
}

bool is_active(const fs::path& port) { return number_in(port / "state") == 4; }

Counters bytes_sent_by_tcp() {
  constexpr int kColumnOfSent = 9;
  Counters sent;
  std::ifstream table("/proc/self/net/dev");
  for (std::string line; std::getline(table, line);) {
    if (line.find(':') == std::string::npos) continue;
    std::istringstream row(line.replace(line.find(':'), 1, " "));
    std::string name;
    row >> name;
    for (int column = 0; column < kColumnOfSent; ++column) row >> sent[name];
  }
  sent.erase("lo");
  return sent;
}

// InfiniBand counts words of four bytes, and EFA has a counter of its own.
Counters bytes_sent_by_rdma() {
  Counters sent;
  for (const fs::path& device : devices_of_class("infiniband")) {
    for (const fs::path& port : entries_of(device / "ports")) {
      sent[device.filename()] += std::max(4 * number_in(port / "counters/port_xmit_data"),
                                          number_in(port / "hw_counters/tx_bytes"));
    }
  }
  return sent;
}

std::pair<double, std::string> busiest(const Counters& now, Counters before) {
  std::pair<double, std::string> most;
  for (const auto& [name, bytes] : now) most = std::max(most, {bytes - before[name], name});
  return most;
}

fs::path folder_of_library_with(const char* symbol) {
  Dl_info place{};
  return dladdr(dlsym(RTLD_DEFAULT, symbol), &place) != 0 ? fs::path(place.dli_fname).parent_path()
                                                          : "";
}

}  // namespace

Fabric Fabric::of_this_node() {
  Fabric fabric;
  for (const fs::path& device : devices_of_class("cxi"))
    fabric.libfabric.push_back(device.filename());
  for (const fs::path& device : devices_of_class("infiniband")) {
    if (std::ranges::none_of(entries_of(device / "ports"), is_active)) continue;
    std::error_code absent;
    const bool is_efa = fs::read_symlink(device / "device/driver", absent).filename() == "efa";
    (is_efa ? fabric.libfabric : fabric.verbs).push_back(device.filename());
  }
  return fabric;
}

std::vector<std::string> Fabric::all() const {
  std::vector<std::string> names = verbs;
  names.insert(names.end(), libfabric.begin(), libfabric.end());
  return names;
}

int count_usable_verbs_devices() {
  void* library = dlopen("libibverbs.so", RTLD_NOW);
  if (library == nullptr) library = dlopen("libibverbs.so.1", RTLD_NOW);
  if (library == nullptr) return 0;
  int count = 0;
  void* list = reinterpret_cast<void* (*)(int*)>(dlsym(library, "ibv_get_device_list"))(&count);
  if (list != nullptr)
    reinterpret_cast<void (*)(void*)>(dlsym(library, "ibv_free_device_list"))(list);
  return count;
}

bool has_own_libfabric() {
  const fs::path folder = folder_of_library_with("fi_getinfo");
  std::error_code absent;
  return fs::equivalent(folder, folder_of_library_with("MPI_Init"), absent) &&
         fs::equivalent(folder, folder_of_library_with("dnnl_version"), absent);
}

TrafficMeter::TrafficMeter() : by_tcp_(bytes_sent_by_tcp()), by_rdma_(bytes_sent_by_rdma()) {}

TrafficMeter::Route TrafficMeter::route_of(double bytes) const {
  const auto [tcp_bytes, interface] = busiest(bytes_sent_by_tcp(), by_tcp_);
  const auto [rdma_bytes, device] = busiest(bytes_sent_by_rdma(), by_rdma_);
  // TCP over InfiniBand shows in both.
  if (tcp_bytes >= std::max(bytes, rdma_bytes / 2)) return {interface, true};
  return {rdma_bytes >= bytes ? device : ""};
}

}  // namespace covey
