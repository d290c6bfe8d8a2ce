#pragma once

#include <functional>
#include <string>

#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

enum class LockStrength {
  // The application's statements queue behind a request for such a lock, so Tandem waits only briefly.
  strong,
  // Blocks no reads or writes, so Tandem can wait for over a second, which makes autovacuum give way.
  weak,
};

// Runs `work` in a transaction. Returns false, having changed nothing, on a lock timeout or concurrent DDL.
bool try_with_locks(Connection& connection, LockStrength strength, const std::function<void()>& work);

// For uninstalling: repeats `try_once` for a while, and then throws an error that says `table` is locked.
void retry_while_locked(std::string_view table, const std::function<bool()>& try_once);

// Takes the lock that lets only one process run a stage, until the connection closes. False if it is taken.
bool try_stage_lock(Connection& connection, const std::string& stage_id);

}  // namespace tandem::postgres
