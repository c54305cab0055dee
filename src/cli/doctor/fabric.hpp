#pragma once

#include <map>
#include <string>
#include <vector>

/// A node's networks, as Linux shows them. SYSFS_PATH stands for /sys, as it does for libibverbs.
namespace covey {

struct Fabric {
  std::vector<std::string> verbs;      ///< the active devices of InfiniBand and RoCE
  std::vector<std::string> libfabric;  ///< those of Slingshot and EFA

  static Fabric of_this_node();
  std::vector<std::string> all() const;
};

/// How many devices libibverbs offers when it is loaded as NCCL loads it.
int count_usable_verbs_devices();

/// Whether the libfabric in this process came with its MPI, rather than from the site.
bool has_own_libfabric();

/// Sees by the devices' counters what carries some traffic, whatever a library may claim.
class TrafficMeter {
 public:
  struct Route {
    std::string device;  ///< empty if no counter shows the traffic
    bool is_tcp = false;
  };

  TrafficMeter();
  /// Of at least so many bytes, which this node has sent since the meter was made.
  Route route_of(double bytes) const;

 private:
  std::map<std::string, double> by_tcp_, by_rdma_;
};

}  // namespace covey
