#pragma once

#include <netinet/in.h>

#include <string>
#include <vector>

namespace covey {

struct Interface {
  std::string name;
  in_addr address;
};

/// Those of this node that are up and have an IPv4 address, without the loopback.
std::vector<Interface> network_interfaces();

}  // namespace covey
