#include <fmt/format.h>

#include <map>

#include "base/error.h"
#include "base/file_system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "transport/certificates.h"

namespace tandem::cli {
namespace {

constexpr int authority_days = 20 * 365;

// The key comes first, so that a certificate is never without one.
void store_credentials(const std::string& stem, const Credentials& credentials) {
  local_file_system().replace_file(stem + ".key", credentials.key);
  local_file_system().replace_file(stem + ".pem", credentials.certificate);
}

}  // namespace

Exit certs(const Arguments& arguments) {
  const CertificateArguments& typed = arguments.certificates;
  FileSystem& files = local_file_system();
  const std::string authority_stem = typed.directory + "/ca";
  const auto stored_certificate = files.read_file(authority_stem + ".pem");
  const Credentials authority =
      stored_certificate
          ? Credentials{*stored_certificate, files.read_file(authority_stem + ".key").value_or("")}
          : make_authority(authority_days);

  // Issue every certificate before writing any, so that an error leaves no files behind.
  std::map<std::string, Credentials> issued;
  for (const std::string& host : typed.hosts) {
    std::vector<std::string> names;
    for (const std::string_view name : split(host, ',')) names.push_back(ascii_lower(trim(name)));
    if (names.empty()) names.emplace_back();
    if (names.front() == "ca")
      throw usage_error("\"ca\" is the name of the authority's files", "give the host another");
    const std::string stem = fmt::format("{}/{}", typed.directory, names.front());
    issued[stem] = issue_certificate(authority, names, typed.days);
    if (!typed.renews && files.exists(stem + ".pem"))
      throw usage_error(stem + ".pem exists already", "add --renew to replace it");
  }
  files.make_directory(absolute_path(typed.directory));
  if (!stored_certificate) {
    store_credentials(authority_stem, authority);
    fmt::print("Made the authority {0}.pem. Keep {0}.key to yourself: it issues certificates.\n",
               authority_stem);
  }
  for (const auto& [stem, credentials] : issued) {
    store_credentials(stem, credentials);
    fmt::print(
        "\nCopy these to that host, and name them in its send or receive:\ncert = \"{0}.pem\"\nkey = "
        "\"{0}.key\"\nca = \"{1}.pem\"\n",
        stem, authority_stem);
  }
  return Exit::done;
}

}  // namespace tandem::cli
