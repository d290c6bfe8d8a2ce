#include "transport/certificates.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/bytes.h"
#include "base/text.h"
#include "transport/tls.h"

namespace tandem {
namespace {

using KeyPair = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Memory = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr size_t longest_common_name = 64;
constexpr int64_t allowed_clock_skew_seconds = 3600;

template <typename Write>
std::string pem_of(Write write) {
  const Memory memory(BIO_new(BIO_s_mem()), BIO_free);
  TANDEM_ASSERT(write(memory.get()) == 1);
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory.get(), &data));
  return {data, size};
}

// Without an issuer it signs itself.
Credentials make_credentials(const std::string& name, const Extensions& extensions, int days, X509* issuer,
                             EVP_PKEY* issuer_key) {
  const KeyPair key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate owned(X509_new(), X509_free);
  X509* certificate = owned.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number() | 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -allowed_clock_skew_seconds);
  X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr);
  X509_set_pubkey(certificate, key.get());
  TANDEM_ASSERT(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                           reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                           0) == 1);
  if (issuer == nullptr) issuer = certificate;
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, text] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, kind, text.c_str());
    TANDEM_ASSERT(extension != nullptr);
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
  }
  TANDEM_ASSERT(X509_sign(certificate, issuer_key == nullptr ? key.get() : issuer_key, EVP_sha256()) > 0);
  return {pem_of([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }), pem_of([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

std::string alternative_name(const std::string& name) {
  in6_addr address{};
  if (inet_pton(AF_INET, name.c_str(), &address) == 1 || inet_pton(AF_INET6, name.c_str(), &address) == 1)
    return "IP:" + name;
  if (name.size() > longest_common_name || name.starts_with('.') || name.starts_with('[') ||
      !HostPort::parse(name + ":1")) {
    throw usage_error(
        fmt::format("\"{}\" is neither a host's name nor an address", name),
        fmt::format("use up to {} letters, digits, '.' and '-', with no port", longest_common_name));
  }
  return "DNS:" + name;
}

}  // namespace

Credentials make_authority(int days) {
  return make_credentials(fmt::format("Tandem authority {:016x}", random_number()),
                          {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                           {NID_key_usage, "critical,keyCertSign,cRLSign"},
                           {NID_subject_key_identifier, "hash"}},
                          days, nullptr, nullptr);
}

Credentials issue_certificate(const Credentials& authority, const std::vector<std::string>& names, int days) {
  const std::string alternatives = join(names, ",", alternative_name);
  const auto open = [](const std::string& pem) {
    return Memory(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  };
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };
  const Certificate issuer(
      PEM_read_bio_X509(open(authority.certificate).get(), nullptr, no_passphrase, nullptr), X509_free);
  const KeyPair key(PEM_read_bio_PrivateKey(open(authority.key).get(), nullptr, no_passphrase, nullptr),
                    EVP_PKEY_free);
  if (!issuer || !key || X509_check_ca(issuer.get()) == 0 ||
      X509_check_private_key(issuer.get(), key.get()) != 1) {
    throw usage_error("ca.pem and ca.key are not an authority's certificate and its key",
                      "restore both, or name an empty folder with --dir for a new authority");
  }
  return make_credentials(names.front(),
                          {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_key_usage, "critical,digitalSignature"},
                           {NID_ext_key_usage, "serverAuth,clientAuth"},
                           {NID_subject_alt_name, alternatives},
                           {NID_subject_key_identifier, "hash"},
                           {NID_authority_key_identifier, "keyid,issuer"}},
                          days, issuer.get(), key.get());
}

}  // namespace tandem
