#pragma once

#include <functional>
#include <string>

#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

enum class LockStrength {
  // The application's statements queue behind a wait for it, so the wait is very short.
  strong,
  // It holds up no reads or writes. Waiting over a second makes autovacuum give way.
  weak,
};

// Runs `work` in a transaction. Returns false, having changed nothing, if a lock was not to be had.
bool try_with_locks(Connection& connection, LockStrength strength, const std::function<void()>& work);

// For undoing what was installed: repeats `try_once` for a while, and then throws. `table` says which is
// locked.
void retry_while_locked(std::string_view table, const std::function<bool()>& try_once);

// Keeps a stage single-active until the connection closes. False if another has it.
bool try_stage_lock(Connection& connection, const std::string& stage_id);

}  // namespace tandem::postgres
