#include "trail/trail_keys.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <span>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace tandem {
namespace {

constexpr std::string_view encrypted_file_magic = "TNDMENCR";
constexpr int nonce_bytes = 12;
constexpr int tag_bytes = 16;
constexpr size_t shortest_key_bytes = 32;
constexpr size_t longest_key_bytes = 4096;

using CipherContext = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

const unsigned char* as_input(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

CipherContext begin_gcm(std::string_view key, std::string_view nonce, std::string_view place, bool encrypts) {
  CipherContext context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  int size = 0;
  TANDEM_ASSERT(EVP_CipherInit_ex(context.get(), EVP_aes_256_gcm(), nullptr, as_input(key), as_input(nonce),
                                  encrypts) == 1);
  TANDEM_ASSERT(
      EVP_CipherUpdate(context.get(), nullptr, &size, as_input(place), static_cast<int>(place.size())) == 1);
  return context;
}

// Returns false if the tag does not match.
bool finish_gcm(const CipherContext& context, std::span<char> bytes) {
  auto* data = reinterpret_cast<unsigned char*>(bytes.data());
  int size = 0;
  return EVP_CipherUpdate(context.get(), data, &size, data, static_cast<int>(bytes.size())) == 1 &&
         EVP_CipherFinal_ex(context.get(), data + size, &size) == 1;
}

}  // namespace

// The nonce is random, not derived from the offset, since after recovery other bytes go to the same offset.
void BlockCipher::encrypt(std::string& bytes, size_t start, std::string_view place) const {
  std::string ending(added_bytes, '\0');
  TANDEM_ASSERT(RAND_bytes(reinterpret_cast<unsigned char*>(ending.data()), nonce_bytes) == 1);
  const CipherContext context = begin_gcm(key_, ending, place, true);
  TANDEM_ASSERT(finish_gcm(context, std::span(bytes).subspan(start)));
  TANDEM_ASSERT(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, tag_bytes, &ending[nonce_bytes]) ==
                1);
  bytes += ending;
}

bool BlockCipher::decrypt(std::string_view stored, std::string_view place, std::string& plain) const {
  if (stored.size() < added_bytes) return false;
  plain = stored.substr(0, stored.size() - added_bytes);
  std::string ending(stored.substr(plain.size()));
  const CipherContext context = begin_gcm(key_, ending, place, false);
  return EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, tag_bytes, &ending[nonce_bytes]) == 1 &&
         finish_gcm(context, plain);
}

TrailKeys::Key TrailKeys::read_key(const std::string& path) const {
  if (path.empty()) return {};
  const std::string fix = "restore it or, for a new key, run `openssl rand -hex 32 > FILE`";
  const auto file = files_->open_to_read(path);
  if (!file) throw usage_error("there is no key file " + path, fix);
  const std::string contents = file->read(0, longest_key_bytes + 1);
  // An editor may have added a byte order mark or a line break.
  const std::string_view secret =
      trim(std::string_view(contents).substr(contents.starts_with("\xef\xbb\xbf") ? 3 : 0));
  if (secret.size() < shortest_key_bytes || contents.size() > longest_key_bytes) {
    throw usage_error(
        fmt::format("{} is no key: one has {} to {} bytes", path, shortest_key_bytes, longest_key_bytes),
        fix);
  }
  return {checksum(hmac_sha256(secret, "id")) | 1, std::string(secret)};
}

const std::vector<TrailKeys::Key>& TrailKeys::loaded() const {
  const std::lock_guard lock(mutex_);
  if (!keys_.empty()) return keys_;
  std::vector<Key> keys;
  for (const std::string& path : paths_) keys.push_back(read_key(path));
  return keys_ = std::move(keys);
}

std::optional<BlockCipher> TrailKeys::cipher_for(uint64_t id, std::string_view header,
                                                 const std::string& path) const {
  const auto key = std::ranges::find(loaded(), id, &Key::id);
  if (key != loaded().end()) {
    return id == 0 ? std::nullopt : std::optional(BlockCipher(hmac_sha256(key->secret, header)));
  }
  if (id == 0) {
    throw usage_error(path + " is not encrypted",
                      R"(write trail_key = ["FILE", "none"] until the older segments have gone)");
  }
  throw usage_error(path + " is encrypted with a key that is not at hand",
                    "list its file in trail_key; for a trail's folder, give it with --key");
}

std::string TrailKeys::encrypt_file(std::string contents) const {
  std::string header(encrypted_file_magic);
  put_fixed(header, id_for_writing());
  const auto cipher = cipher_for(id_for_writing(), header, {});
  if (cipher) cipher->encrypt(contents.insert(0, header), header.size(), {});
  return contents;
}

std::string TrailKeys::decrypt_file(std::string stored, const std::string& path) const {
  if (!stored.starts_with(encrypted_file_magic)) return stored;
  ByteReader in(stored, path);
  in.bytes(encrypted_file_magic.size());
  const auto id = in.fixed<uint64_t>();
  const auto cipher = cipher_for(id, stored.substr(0, stored.size() - in.rest().size()), path);
  std::string contents;
  return cipher && cipher->decrypt(in.rest(), {}, contents) ? contents : "";
}

}  // namespace tandem
