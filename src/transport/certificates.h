#pragma once

#include <string>
#include <vector>

namespace tandem {

// Both in PEM.
struct Credentials {
  std::string certificate;
  std::string key;
};

Credentials make_authority(int days);
// For both ends of a route. Each name is a host's name or an address. Throws a usage error for one that is
// neither, or if `authority` is not one.
Credentials issue_certificate(const Credentials& authority, const std::vector<std::string>& names, int days);

}  // namespace tandem
