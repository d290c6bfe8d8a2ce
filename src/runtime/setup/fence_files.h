#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/file_system.h"
#include "model/position.h"

namespace tandem {

// How another thread or process keeps an apply from passing a position. The fence stands for as long as its
// lock is held, so one whose owner dies is gone. Cheap to copy.
class FenceFiles {
 public:
  FenceFiles(FileSystem& files, const std::string& stage_directory)
      : files_(&files), path_(stage_directory + "/fence") {}

  // Null if somebody else has it up. Until the first set_limit(), the apply takes in nothing new.
  std::unique_ptr<FileLock> try_to_raise() const { return files_->try_lock(path_); }
  void set_limit(Position limit) const { write("-limit", limit); }
  // The apply has recorded this on its target.
  std::optional<Position> reached() const { return read("-reached"); }

  // Nothing if no fence is up. A limit that an earlier fence left is lower than any that this one will set.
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

// The apply's end of it.
class FenceWatch {
 public:
  FenceWatch(FenceFiles files, Clock& clock) : files_(std::move(files)), clock_(clock) {}

  // To be asked after the apply has looked at the trail's end, and before it applies up to there. A fence
  // that has not moved for long is passed, since its owner may be suspended.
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
