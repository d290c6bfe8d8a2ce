#include "transport/tls.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <cstring>

#include "base/text.h"

namespace tandem {

std::string take_tls_reason() {
  const uint64_t code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::strerror(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason == nullptr ? "no reason was given" : reason;
}

TlsContext::TlsContext(const TlsFiles& files) : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  const auto require = [](int result, std::string_view what, const std::string& path) {
    if (result == 1) return;
    throw usage_error(fmt::format("cannot use {} as {}: {}", path, what, take_tls_reason()),
                      "name the PEM files that `tandem certs` makes; a key may have no passphrase");
  };
  // OpenSSL would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  require(SSL_CTX_load_verify_file(context, files.authority.c_str()), "ca", files.authority);
  require(SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()), "cert", files.certificate);
  require(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM), "the key of that cert",
          files.key);
  require(SSL_CTX_check_private_key(context), "the key of that cert", files.key);
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // No need for TLS's close_notify: a frame's own header shows whether it was cut short.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
}

int TlsContext::days_left() const {
  int days = 0;
  int seconds = 0;
  ASN1_TIME_diff(&days, &seconds, nullptr, X509_get0_notAfter(SSL_CTX_get0_certificate(get())));
  return seconds < 0 ? days - 1 : days;
}

std::vector<std::string> names_in_certificate(X509* certificate) {
  std::vector<std::string> names;
  const auto add = [&](const ASN1_STRING* text) {
    names.push_back(ascii_lower({reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                                 static_cast<size_t>(ASN1_STRING_length(text))}));
  };
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); at >= 0) {
    add(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  }
  auto* others =
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr));
  for (int at = 0; at < sk_GENERAL_NAME_num(others); ++at) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(others, at);
    if (name->type == GEN_DNS) add(name->d.dNSName);
    const int size = name->type == GEN_IPADD ? ASN1_STRING_length(name->d.iPAddress) : 0;
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      names.emplace_back(inet_ntop(size == sizeof(in_addr) ? AF_INET : AF_INET6,
                                   ASN1_STRING_get0_data(name->d.iPAddress), text.data(), text.size()));
    }
  }
  GENERAL_NAMES_free(others);
  return names;
}

}  // namespace tandem
