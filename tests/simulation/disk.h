#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/file_system.h"
#include "scheduler.h"

namespace tandem::simulation {

enum class DiskFault { none, io_error, full, short_write };

// A file system in memory that promises no more than POSIX. When the power goes, each write that was not
// synced is kept, dropped or garbled, and each change to a directory that was not synced is kept or dropped.
// What a failed sync should have written stays readable, but never reaches the disk.
class Disk : public FileSystem {
 public:
  explicit Disk(Dice& dice);

  // Called before each operation, with whether it needs room. Other actors may run meanwhile.
  std::function<DiskFault(bool needs_room)> before_operation;

  // What a power cut now could leave. No fault strikes it.
  std::unique_ptr<Disk> after_power_cut() const;

  std::unique_ptr<File> open_to_read(const std::string& path) override;
  std::unique_ptr<File> open_to_write(const std::string& path) override;
  std::unique_ptr<File> open_scratch(const std::string& directory) override;
  std::optional<uint64_t> size_of(const std::string& path) override;
  std::vector<std::string> list(const std::string& directory) override;
  void create_directory(const std::string& path) override;
  void restrict_to_owner(const std::string& directory) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  void sync_directory(const std::string& path) override;
  std::unique_ptr<FileLock> try_lock(const std::string& path) override;
  bool is_locked(const std::string& path) override;

 private:
  struct Write;
  struct Node;
  class OpenFile;
  using SharedNode = std::shared_ptr<Node>;
  // A null node removes its name.
  using Entries = std::map<std::string, SharedNode>;

  // Throws, except for a short write.
  DiskFault begin(std::string_view action, const std::string& path, bool needs_room = false) const;
  SharedNode find(const std::string& path) const;
  SharedNode find_or_create(const std::string& path);
  // All at once, in the directory that holds `path`.
  void change_entries(const std::string& path, const Entries& entries);
  SharedNode survivor_of(const Node& node) const;

  Dice& dice_;
  SharedNode root_;
};

}  // namespace tandem::simulation
