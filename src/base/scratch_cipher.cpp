#include "base/scratch_cipher.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/error.h"

namespace tandem {

ScratchCipher::ScratchCipher() { TANDEM_ASSERT(RAND_bytes(key_.data(), key_.size()) == 1); }

void ScratchCipher::apply(uint64_t offset, std::span<char> bytes) const {
  constexpr size_t block_bytes = 16;
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "AES-256-CTR", nullptr);
  std::string counter(8, '\0');
  put_fixed(counter, offset / block_bytes);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(EVP_CIPHER_CTX_new(),
                                                                                EVP_CIPHER_CTX_free);
  TANDEM_ASSERT(EVP_EncryptInit_ex(context.get(), cipher, nullptr, key_.data(),
                                   reinterpret_cast<const unsigned char*>(counter.data())) == 1);
  std::array<char, block_bytes> skipped{};
  for (const std::span<char> part : {std::span<char>(skipped).first(offset % block_bytes), bytes}) {
    auto* data = reinterpret_cast<unsigned char*>(part.data());
    int size = 0;
    TANDEM_ASSERT(part.empty() ||
                  EVP_EncryptUpdate(context.get(), data, &size, data, static_cast<int>(part.size())) == 1);
  }
}

}  // namespace tandem
