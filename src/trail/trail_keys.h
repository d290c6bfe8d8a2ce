#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"

namespace tandem {

// AES-256-GCM under one segment's own key. Thread-safe.
class BlockCipher {
 public:
  // A nonce and a tag.
  static constexpr uint32_t added_bytes = 12 + 16;

  explicit BlockCipher(std::string key) : key_(std::move(key)) {}

  // Encrypts in place, from `start` on. `place` is authenticated too, so decrypt() needs the same.
  void encrypt(std::string& bytes, size_t start, std::string_view place) const;
  bool decrypt(std::string_view stored, std::string_view place, std::string& plain) const;

 private:
  std::string key_;
};

// The keys that a trail may be read with. New segments get the first. Thread-safe.
class TrailKeys {
 public:
  // Trails are not encrypted.
  TrailKeys() = default;
  // An empty path stands for no encryption. The files are read when they are first needed.
  TrailKeys(FileSystem& files, std::vector<std::string> paths) : files_(&files), paths_(std::move(paths)) {}

  // 0 for no encryption. Throws a usage error if any of the files is not a key.
  uint64_t id_for_writing() const { return loaded().front().id; }
  // Nothing for an unencrypted segment. Throws unless `id` is among the keys, where an empty path counts as
  // id 0.
  std::optional<BlockCipher> cipher_for(uint64_t id, std::string_view header, const std::string& path) const;

  // For a small file beside the trails. decrypt_file() returns an unencrypted file as it is.
  std::string encrypt_file(std::string contents) const;
  std::string decrypt_file(std::string stored, const std::string& path) const;

 private:
  struct Key {
    uint64_t id = 0;
    std::string secret;
  };

  const std::vector<Key>& loaded() const;
  Key read_key(const std::string& path) const;

  FileSystem* files_ = nullptr;
  std::vector<std::string> paths_ = {""};
  mutable std::mutex mutex_;
  mutable std::vector<Key> keys_;
};

using SharedKeys = std::shared_ptr<const TrailKeys>;

}  // namespace tandem
