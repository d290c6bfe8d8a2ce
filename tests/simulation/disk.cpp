#include "disk.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tandem::simulation {
namespace {

template <typename Entries>
void merge_entries(const Entries& changes, Entries& entries) {
  for (const auto& [name, node] : changes) {
    entries[name] = node;
    if (!node) entries.erase(name);
  }
}

std::string name_in(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

// Without bytes, it sets the size.
struct Disk::Write {
  void make_on(std::string& contents) const {
    if (bytes.empty() || contents.size() < offset + bytes.size()) contents.resize(offset + bytes.size());
    contents.replace(offset, bytes.size(), bytes);
  }

  uint64_t offset = 0;
  std::string bytes;
};

struct Disk::Node {
  std::string contents;
  std::string synced_contents;
  std::vector<Write> unsynced_writes;
  bool is_locked = false;

  Entries entries;
  Entries synced_entries;
  std::vector<Entries> unsynced_changes;
};

class Disk::OpenFile : public File, public FileLock {
 public:
  OpenFile(const Disk& disk, SharedNode node, std::string path, bool locks = false)
      : disk_(disk), node_(std::move(node)), path_(std::move(path)), locks_(locks) {
    if (locks) node_->is_locked = true;
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() override {
    if (locks_) node_->is_locked = false;
  }

  size_t read_at(uint64_t offset, std::span<char> buffer) override {
    disk_.begin("read", path_);
    return offset > node_->contents.size() ? 0 : node_->contents.copy(buffer.data(), buffer.size(), offset);
  }

  void write_at(uint64_t offset, std::string_view bytes) override {
    const bool is_short = disk_.begin("write", path_, true) == DiskFault::short_write;
    if (is_short) bytes = bytes.substr(0, disk_.dice_.below(bytes.size() + 1));
    if (!bytes.empty()) make({offset, std::string(bytes)});
    if (is_short) fail_on_file("write", path_, ENOSPC);
  }

  void truncate(uint64_t size) override {
    disk_.begin("truncate", path_);
    make({size});
  }

  void sync() override {
    try {
      disk_.begin("sync", path_);
    } catch (const Error&) {
      std::erase_if(node_->unsynced_writes, [](const Write& write) { return !write.bytes.empty(); });
      throw;
    }
    for (const Write& write : std::exchange(node_->unsynced_writes, {}))
      write.make_on(node_->synced_contents);
  }

  uint64_t size() override {
    disk_.begin("examine", path_);
    return node_->contents.size();
  }

 private:
  void make(Write write) { node_->unsynced_writes.emplace_back(std::move(write)).make_on(node_->contents); }

  const Disk& disk_;
  SharedNode node_;
  std::string path_;
  bool locks_;
};

Disk::Disk(Dice& dice) : dice_(dice), root_(std::make_shared<Node>()) {}

std::unique_ptr<Disk> Disk::after_power_cut() const {
  auto disk = std::make_unique<Disk>(dice_);
  disk->root_ = survivor_of(*root_);
  return disk;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the folders
Disk::SharedNode Disk::survivor_of(const Node& node) const {
  auto survivor = std::make_shared<Node>();
  survivor->contents = node.synced_contents;
  for (Write write : node.unsynced_writes) {
    if (dice_.one_in(3)) continue;
    if (dice_.one_in(2)) {
      const size_t whole = dice_.below(write.bytes.size() + 1);
      write.bytes.replace(whole, std::string::npos, dice_.bytes(write.bytes.size() - whole));
    }
    write.make_on(survivor->contents);
  }
  survivor->synced_contents = survivor->contents;

  survivor->entries = node.synced_entries;
  for (const Entries& changes : node.unsynced_changes) {
    if (dice_.one_in(2)) merge_entries(changes, survivor->entries);
  }
  for (auto& [name, entry] : survivor->entries) entry = survivor_of(*entry);
  survivor->synced_entries = survivor->entries;
  return survivor;
}

DiskFault Disk::begin(std::string_view action, const std::string& path, bool needs_room) const {
  const DiskFault fault = before_operation ? before_operation(needs_room) : DiskFault::none;
  if (fault == DiskFault::none || (fault == DiskFault::short_write && action == "write")) return fault;
  fail_on_file(action, path, fault == DiskFault::io_error ? EIO : ENOSPC);
}

Disk::SharedNode Disk::find(const std::string& path) const {
  SharedNode node = root_;
  for (const std::string_view name : split(path, '/')) {
    if (name.empty()) continue;
    const auto entry = node->entries.find(std::string(name));
    if (entry == node->entries.end()) return nullptr;
    node = entry->second;
  }
  return node;
}

Disk::SharedNode Disk::find_or_create(const std::string& path) {
  if (!find(path)) change_entries(path, {{name_in(path), std::make_shared<Node>()}});
  return find(path);
}

void Disk::change_entries(const std::string& path, const Entries& entries) {
  const SharedNode directory = find(parent_directory(path));
  if (!directory) fail_on_file("open", path, ENOENT);
  merge_entries(entries, directory->entries);
  directory->unsynced_changes.push_back(entries);
}

std::unique_ptr<File> Disk::open_to_read(const std::string& path) {
  begin("open", path);
  const SharedNode node = find(path);
  return node ? std::make_unique<OpenFile>(*this, node, path) : nullptr;
}

std::unique_ptr<File> Disk::open_to_write(const std::string& path) {
  begin("open", path, true);
  return std::make_unique<OpenFile>(*this, find_or_create(path), path);
}

std::unique_ptr<File> Disk::open_scratch(const std::string& directory) {
  begin("create a scratch file in", directory, true);
  return std::make_unique<OpenFile>(*this, std::make_shared<Node>(), directory);
}

std::optional<uint64_t> Disk::size_of(const std::string& path) {
  begin("examine", path);
  const SharedNode node = find(path);
  return node ? std::optional(node->contents.size()) : std::nullopt;
}

std::vector<std::string> Disk::list(const std::string& directory) {
  begin("list", directory);
  std::vector<std::string> names;
  if (const SharedNode node = find(directory)) {
    for (const auto& [name, entry] : node->entries) names.push_back(name);
  }
  return names;
}

void Disk::create_directory(const std::string& path) {
  begin("create", path, true);
  find_or_create(path);
}

void Disk::restrict_to_owner(const std::string& directory) { begin("set the permissions of", directory); }

void Disk::rename(const std::string& from, const std::string& to) {
  begin("rename", from, true);
  const SharedNode node = find(from);
  if (!node) fail_on_file("rename", from, ENOENT);
  TANDEM_ASSERT(parent_directory(from) == parent_directory(to));
  change_entries(to, {{name_in(from), nullptr}, {name_in(to), node}});
}

void Disk::remove(const std::string& path) {
  begin("remove", path);
  if (find(path)) change_entries(path, {{name_in(path), nullptr}});
}

void Disk::sync_directory(const std::string& path) {
  begin("sync", path);
  const SharedNode node = find(path);
  if (!node) fail_on_file("sync", path, ENOENT);
  node->synced_entries = node->entries;
  node->unsynced_changes.clear();
}

std::unique_ptr<FileLock> Disk::try_lock(const std::string& path) {
  begin("lock", path, true);
  const SharedNode node = find_or_create(path);
  return node->is_locked ? nullptr : std::make_unique<OpenFile>(*this, node, path, true);
}

bool Disk::is_locked(const std::string& path) {
  begin("test the lock on", path);
  const SharedNode node = find(path);
  return node && node->is_locked;
}

}  // namespace tandem::simulation
