#include "cluster/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>

namespace covey {

std::vector<Interface> network_interfaces() {
  std::vector<Interface> interfaces;
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return interfaces;
  for (const ifaddrs* at = all; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr == nullptr || at->ifa_addr->sa_family != AF_INET) continue;
    if ((at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    interfaces.push_back(
        {at->ifa_name, reinterpret_cast<const sockaddr_in*>(at->ifa_addr)->sin_addr});
  }
  freeifaddrs(all);
  return interfaces;
}

}  // namespace covey
