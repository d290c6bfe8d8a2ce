#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tandem {

// Every failure throws an Error that names the path. A full disk is transient; a failed sync never is.
class File {
 public:
  virtual ~File() = default;
  // Fills `buffer` unless the file ends first. Returns the bytes read.
  virtual size_t read_at(uint64_t offset, std::span<char> buffer) = 0;
  virtual void write_at(uint64_t offset, std::string_view bytes) = 0;
  virtual void truncate(uint64_t size) = 0;
  virtual void sync() = 0;
  virtual uint64_t size() = 0;

  std::string read(uint64_t offset, size_t at_most);
};

// Held until destroyed, or until the process dies.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

// Thread-safe. What it creates, only the owner can read.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Null if there is no such file.
  virtual std::unique_ptr<File> open_to_read(const std::string& path) = 0;
  // Creates the file if need be, and keeps what it holds.
  virtual std::unique_ptr<File> open_to_write(const std::string& path) = 0;
  // A file in `directory` with no name, which vanishes when closed.
  virtual std::unique_ptr<File> open_scratch(const std::string& directory) = 0;

  // Nothing if there is no such path.
  virtual std::optional<uint64_t> size_of(const std::string& path) = 0;
  // Sorted names; none if there is no such directory.
  virtual std::vector<std::string> list(const std::string& directory) = 0;

  // A directory that already exists is no error.
  virtual void create_directory(const std::string& path) = 0;
  virtual void restrict_to_owner(const std::string& directory) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  // A file or a whole tree. A missing one is no error.
  virtual void remove(const std::string& path) = 0;
  virtual void sync_directory(const std::string& path) = 0;

  // Null if the lock is already held, in this process or another.
  virtual std::unique_ptr<FileLock> try_lock(const std::string& path) = 0;
  virtual bool is_locked(const std::string& path) = 0;

  bool exists(const std::string& path) { return size_of(path).has_value(); }
  std::optional<std::string> read_file(const std::string& path);
  // Durably, with its parents.
  void make_directory(const std::string& path);
  // Call before relying on files that another process left: it may have died just before its own sync.
  void sync_with_parents(const std::string& directory);

  enum class Durability { synced, cached };
  // Readers see the old contents or the new, never a mixture.
  void replace_file(const std::string& path, std::string_view contents,
                    Durability durability = Durability::synced);
};

FileSystem& local_file_system();
// `action` is a verb, and `code` an errno.
[[noreturn]] void fail_on_file(std::string_view action, const std::string& path, int code);

std::string parent_directory(const std::string& path);
// Relative paths start from `base`, itself relative to the working directory.
std::string absolute_path(const std::string& path, const std::string& base = ".");

}  // namespace tandem
