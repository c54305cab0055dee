#include "api/bridge.hpp"

#include "base/toml.hpp"

namespace covey::v1 {

Error::~Error() = default;

void set_options(const covey::Group& ranks, const std::string& function, const Options& given,
                 const covey::Options& known) {
  Property table;
  for (const auto& [name, value] : given) {
    table.items.push_back({Property::Kind::text, name, "covey::" + function, value});
  }
  ranks.agree([&] { configure(table, known); });
}

}  // namespace covey::v1
