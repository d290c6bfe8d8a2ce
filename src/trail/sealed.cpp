#include "trail/sealed.h"

#include "base/bytes.h"
#include "base/error.h"

namespace tandem {
namespace {

constexpr size_t checked_prefix_bytes = 16;

}  // namespace

std::string seal(std::string_view magic, std::string_view payload) {
  std::string sealed(magic);
  put_fixed(sealed, trail_format_version);
  put_fixed(sealed, static_cast<uint32_t>(payload.size()));
  TANDEM_ASSERT(sealed.size() == checked_prefix_bytes);
  put_fixed(sealed, checksum(payload, checksum(sealed)));
  return sealed.append(payload);
}

std::optional<std::string_view> unseal(std::string_view magic, std::string_view bytes,
                                       const std::string& path) {
  if (bytes.size() < seal_bytes || !bytes.starts_with(magic)) return std::nullopt;
  ByteReader in(bytes.substr(magic.size()), path);
  const auto version = in.fixed<uint32_t>();
  const auto size = in.fixed<uint32_t>();
  const auto expected = in.fixed<uint64_t>();
  if (size > in.rest().size()) return std::nullopt;
  const std::string_view payload = in.bytes(size);
  if (checksum(payload, checksum(bytes.substr(0, checked_prefix_bytes))) != expected) return std::nullopt;
  if (version != trail_format_version) {
    throw operator_error(fmt::format("{} has format version {}, and this Tandem reads version {}", path,
                                     version, trail_format_version),
                         "use the newer Tandem that wrote it");
  }
  return payload;
}

void fail_damaged(const std::string& path, std::string_view what) {
  throw operator_error(fmt::format("the trail is damaged: {}: {}", path, what),
                       "restore that file, or start the capture anew: `tandem teardown CAPTURE`, then "
                       "`tandem recopy APPLY --all` for each apply");
}

}  // namespace tandem
