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
// The certificate serves either end of a route. Each name is a host name or an IP address. Throws a usage
// error for any other name, or if `authority` is not a CA's certificate and key.
Credentials issue_certificate(const Credentials& authority, const std::vector<std::string>& names, int days);

}  // namespace tandem
