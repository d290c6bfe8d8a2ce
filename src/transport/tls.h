// Both ends show a certificate from the same authority, over TLS 1.3.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/settings/endpoint.h"

struct ssl_ctx_st;
struct ssl_st;
struct x509_st;

namespace tandem {

class TlsContext {
 public:
  // Throws a usage error that names the file which is missing, or does not fit the others.
  explicit TlsContext(const TlsFiles& files);

  ssl_ctx_st* get() const { return context_.get(); }
  // Until this host's certificate expires. Negative if it has.
  int days_left() const;

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

// The reason for OpenSSL's last failure on this thread, whose queue it empties.
std::string take_tls_reason();
// The common name first, then the other DNS names and the addresses.
std::vector<std::string> names_in_certificate(x509_st* certificate);

}  // namespace tandem
