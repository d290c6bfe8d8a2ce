#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "model/database_url.h"
#include "model/table_schema.h"
#include "runtime/fence_files.h"
#include "runtime/stage_status.h"

namespace tandem {

// Written before a stage installs anything, so that it can always be found again and removed.
struct StageIdentity {
  // "capture", "apply" or "validate".
  std::string kind;
  // Lower-case letters, digits and '_'; different for every stage there ever is.
  std::string id;
  // Without secrets.
  std::string address;
};

struct RecopyRequests {
  // To hand back once the requests are stored on the target.
  std::vector<std::string> files;
  bool everything = false;
  std::set<TableName> tables;
};

// One stage's part of the state folder. Commands talk to a stage through these files, so they work
// whether or not it is running, and in whichever process. Cheap to copy.
class StageFolder {
 public:
  StageFolder(FileSystem& files, std::string directory, std::string name)
      : files_(&files), directory_(std::move(directory)), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  std::string validation_path() const { return directory_ + "/validation"; }
  std::string scratch_directory() const { return directory_ + "/scratch"; }

  // Throws if the stage is running. Creates the folder.
  std::unique_ptr<FileLock> lock() const;
  bool is_running() const { return files_->is_locked(directory_ + "/lock"); }
  void require_not_running() const;
  // Needs the lock.
  void clear_scratch() const;
  void remove() const { files_->remove(directory_); }

  std::optional<StageIdentity> identity() const;
  // The stored id, or else a new one that is not stored.
  std::string id() const;
  // Stores the id if it is new, and the address.
  void establish_identity(const std::string& kind, const DatabaseUrl& url) const;

  std::optional<StageStatus> read_status() const;
  void write_status(const std::string& encoded) const;

  bool is_paused() const { return files_->exists(directory_ + "/paused"); }
  void set_paused(bool paused) const;

  // Keeps an apply from working, like a pause, for as long as the lock lives. Throws if another has it.
  std::unique_ptr<FileLock> hold() const;
  bool is_held() const { return files_->is_locked(directory_ + "/hold"); }
  FenceFiles fence() const { return {*files_, directory_}; }
  // How many transactions an apply has parked, as noted by whoever last changed its error queue.
  uint64_t parked() const;
  void set_parked(uint64_t count) const;
  // The earlier names that its rules know.
  std::string read_renames() const { return files_->read_file(directory_ + "/renames").value_or(""); }
  void write_renames(const std::string& encoded) const {
    files_->replace_file(directory_ + "/renames", encoded);
  }

  // Asks a stage that has failed, or is waiting to retry, to try now.
  void nudge() const;
  // Differs after each nudge.
  std::string last_nudge() const { return files_->read_file(directory_ + "/nudge").value_or(""); }

  // No tables means all of them.
  void request_recopy(const std::set<TableName>& tables) const;
  RecopyRequests recopy_requests() const;
  void forget(const RecopyRequests& requests) const;
  // Differs after each request. Read it before the requests.
  std::string last_request() const { return files_->read_file(directory_ + "/last-request").value_or(""); }

 private:
  [[noreturn]] void fail_running() const;

  FileSystem* files_;
  std::string directory_;
  std::string name_;
};

}  // namespace tandem
