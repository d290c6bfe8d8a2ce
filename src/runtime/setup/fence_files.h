#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/file_system.h"
#include "model/position.h"

namespace tandem {

// Files by which another thread or process keeps an apply from passing a position. The fence is up while its
// lock is held, so it disappears if its owner dies. Cheap to copy.
class FenceFiles {
 public:
  FenceFiles(FileSystem& files, const std::string& stage_directory)
      : files_(&files), path_(stage_directory + "/fence") {}

  // Null if another owner has the fence up. Until the first set_limit(), the apply takes in nothing new.
  std::unique_ptr<FileLock> try_to_raise() const { return files_->try_lock(path_); }
  void set_limit(Position limit) const { write("-limit", limit); }
  // The position that the apply has recorded on its target while fenced.
  std::optional<Position> reached() const { return read("-reached"); }

  // Nothing if no fence is up. A limit left by an earlier fence is safe: it is lower than any new limit.
  std::optional<Position> limit() const {
    if (!files_->is_locked(path_)) return std::nullopt;
    return read("-limit").value_or(Position());
  }
  void set_reached(Position position) const { write("-reached", position); }

 private:
  std::optional<Position> read(const char* suffix) const {
    return Position::parse(files_->read_file(path_ + suffix).value_or(""));
  }
  void write(const char* suffix, Position position) const {
    files_->replace_file(path_ + suffix, position.to_string(), FileSystem::Durability::cached);
  }

  FileSystem* files_;
  std::string path_;
};

// The apply's side of a fence.
class FenceWatch {
 public:
  FenceWatch(FenceFiles files, Clock& clock) : files_(std::move(files)), clock_(clock) {}

  // Call after reading the trail's end and before applying up to it, or a fence raised in between is missed.
  // A fence that has not moved for a minute is ignored, since its owner may be suspended.
  std::optional<Position> limit() {
    const std::optional<Position> now = files_.limit();
    if (std::exchange(limit_, now) != now) since_ = clock_.elapsed();
    return clock_.elapsed() - since_ > longest_hold ? std::nullopt : now;
  }

  void set_reached(Position position) {
    if (std::exchange(reached_, position) != position) files_.set_reached(position);
  }

 private:
  static constexpr Duration longest_hold = 60s;

  FenceFiles files_;
  Clock& clock_;
  std::optional<Position> limit_;
  Duration since_{0};
  std::optional<Position> reached_;
};

}  // namespace tandem
