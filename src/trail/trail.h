// trail/ is the durable log of transactions between a capture and its readers. Start here, then read
// trail_writer.h and trail_reader.h. The format is in docs/internals/trail-format.md.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "model/manifest.h"
#include "trail/head.h"
#include "trail/segment.h"

namespace tandem {

// The folder that holds one trail: its segments, head, manifest and cursors. Cheap to copy. One writer
// and any number of readers may use it at once, from any process.
class Trail {
 public:
  Trail(FileSystem& files, std::string directory, SharedKeys keys = std::make_shared<TrailKeys>())
      : files_(&files), directory_(std::move(directory)), keys_(std::move(keys)) {}

  FileSystem& files() const { return *files_; }
  const std::string& directory() const { return directory_; }
  const TrailKeys& keys() const { return *keys_; }
  std::string head_path() const { return directory_ + "/head"; }
  std::string manifest_path() const { return directory_ + "/manifest"; }
  std::string segment_path(uint64_t number) const;

  bool exists() const { return files_->exists(directory_); }
  // Atomic. The trail will hold the commits after `start`. A copy of another trail takes that trail's `id`.
  void create(const std::string& origin, const Checkpoint& start, uint64_t id = random_number()) const;
  // Atomic.
  void remove() const;

  HeadFile open_head() const;
  Head head() const { return open_head().read(); }
  std::vector<uint64_t> segment_numbers() const;
  // Null if it has been deleted.
  std::unique_ptr<SegmentReader> open_segment(uint64_t number) const;
  // The trail holds every commit after its oldest segment's start.
  SegmentHeader oldest_segment() const;
  // The last checkpoint in the synced part.
  Checkpoint last_checkpoint() const;
  uint64_t size_bytes() const;

  // Nothing until the capture has first listed its tables.
  std::optional<Manifest> read_manifest() const;
  // Also syncs the manifest. Use it before recording its contents elsewhere, or a power cut could undo them
  // here.
  std::optional<Manifest> read_durable_manifest() const;
  // Differs whenever the manifest does, and is much cheaper to read.
  std::optional<uint64_t> manifest_digest() const;
  void write_manifest(const Manifest& manifest) const;

  // A consumer's cursor says that it will never again need the commits at or before a position.
  // A cursor whose name has this suffix is dropped when the trail is full.
  static constexpr std::string_view optional_suffix = "+optional";
  std::map<std::string, Position> cursors() const;
  void write_cursor(const std::string& consumer, Position position) const;
  void remove_cursor(const std::string& consumer) const;
  // Removes the cursor STAGE, and every cursor STAGE+SUFFIX.
  void remove_cursors_of(const std::string& stage) const;

  // Deletes the segments that every cursor has passed. Deletes nothing if there is no cursor, or if any of
  // `expected_consumers` has none yet.
  void prune(const std::vector<std::string>& expected_consumers) const;

 private:
  std::optional<std::string> read_sealed(std::string_view magic, const std::string& path) const;
  std::string cursor_path(const std::string& consumer) const;

  FileSystem* files_;
  std::string directory_;
  SharedKeys keys_;
};

}  // namespace tandem
