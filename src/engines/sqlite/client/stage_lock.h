#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "base/file_system.h"

namespace tandem::sqlite {

// Lets only one process run a stage. SQLite has no lock that outlasts a transaction, so this locks a file
// beside the database.
class StageLock {
 public:
  StageLock(const std::string& database_path, const std::string& stage_id)
      : path_(fmt::format("{}-tandem-{}.lock", database_path, stage_id)) {}

  bool try_to_take() {
    if (!held_) held_ = local_file_system().try_lock(path_);
    return held_ != nullptr;
  }

  void remove() const { local_file_system().remove(path_); }

 private:
  std::string path_;
  std::unique_ptr<FileLock> held_;
};

}  // namespace tandem::sqlite
