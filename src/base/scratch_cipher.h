#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace tandem {

// AES-256-CTR under a random key that is never stored, for a file that only this process reads. Thread-safe.
class ScratchCipher {
 public:
  ScratchCipher();

  // Encrypts or decrypts, in place, the bytes that stand at `offset` in the file.
  void apply(uint64_t offset, std::span<char> bytes) const;

 private:
  std::array<unsigned char, 32> key_{};
};

}  // namespace tandem
